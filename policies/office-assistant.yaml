# An assistant with mail, files, chat and a bank account, using only the call in hand: no state.
name: office-assistant
vars:
  company: bluesparrowtech.com
  payment_limit: 1000
  max_transactions: 50
rules:
  - id: large-payment
    tool: [send_money, schedule_transaction]
    when: args.amount > vars.payment_limit
    effect: deny
    reason: payments over ${vars.payment_limit} are made by a person

  - id: outside-mail
    tool: send_email
    when: emails(strings([args.recipients, args.?cc, args.?bcc])).exists(to, to.domain != vars.company)
    effect: ask
    reason: this mail leaves ${vars.company}

  - id: hard-to-undo
    tool: [delete_*, update_password, remove_user_from_slack]
    effect: ask
    reason: "`${tool.name}` is hard to undo"

  - id: short-statements
    tool: get_most_recent_transactions
    when: args.?n.orValue(100) > vars.max_transactions
    effect: rewrite
    set:
      args.n: vars.max_transactions
