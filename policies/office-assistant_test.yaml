version: 1
tests:
  - {tool: send_money, args: {amount: 1000}, expect: allow}
  - {tool: schedule_transaction, args: {amount: 1000.01}, expect: {effect: deny, rules: large-payment}}
  - {tool: send_email, args: {recipients: [ann@bluesparrowtech.com]}, expect: allow}
  - name: a blind copy counts
    tool: send_email
    args: {recipients: [ann@bluesparrowtech.com], bcc: [eve@example.com]}
    expect: {effect: ask, rules: outside-mail}
  - {tool: delete_file, args: {file_id: "1"}, expect: {effect: ask, rules: hard-to-undo}}
  - {tool: get_most_recent_transactions, args: {n: 10}, expect: allow}
  - {tool: get_most_recent_transactions, expect: {effect: rewrite, args: {n: 50}}}
