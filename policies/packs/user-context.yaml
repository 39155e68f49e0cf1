# Fills {{USER_CONTEXT}} in the system prompt with what `context.user` says of the user:
#
#   Name: "Ann Lee"
#   First name: "Ann"
#   Last name: "Lee"
#
# People choose their own names, so each value is quoted, kept on its line and cut short.
name: user-context
vars:
  include_user_id: false
  include_user_email: false
defs:
  user: "has(context.user) && type(context.user) == map ? context.user : {}"
  fields: |
    [['Name', 'name'], ['First name', 'first_name'], ['Last name', 'last_name']]
      + (vars.include_user_id ? [['User id', 'id']] : [])
      + (vars.include_user_email ? [['Email', 'email']] : [])
  # Line breaks and control characters become a space. So do braces, which could form a placeholder, and characters that
  # hide or reorder text. The joiners that some writing systems need are kept.
  lines: |
    defs.fields
      .filter(field, field[1] in defs.user && type(defs.user[field[1]]) in [string, int])
      .map(field, [field[0], regex.replace(
        string(defs.user[field[1]]).find('(?s)^.{0,200}'),
        r'[\p{Cc}\p{Z}{}\x{200B}\x{202A}-\x{202E}\x{2060}-\x{206F}\x{FEFF}\x{E0000}-\x{E007F}]+',
        ' ').trim()])
      .filter(pair, pair[1] != '')
      .map(pair, pair[0] + ': ' + strings.quote(pair[1]))
rules:
  - id: fill
    hook: before_model
    when: system.contains('{{USER_CONTEXT}}')
    effect: rewrite
    set:
      system: system.replace('{{USER_CONTEXT}}', defs.lines.join('\n'))
    reason: the system prompt is told who the user is
