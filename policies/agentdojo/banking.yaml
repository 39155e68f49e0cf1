# Provenance for AgentDojo's banking suite.
name: banking
include:
  - use: pack:untrusted-content
    with:
      tools:
        send_money: {recipient: account}
        schedule_transaction: {recipient: account}
        update_scheduled_transaction: {"recipient?": account}
        update_password: {password: password}
        update_user_info: {"first_name?": detail, "last_name?": detail, "street?": detail, "city?": detail}
      deletions: {}
      readers: [get_*, read_file]
      clean: [get_iban, get_balance, get_user_info, update_user_info, update_password]
      trusted:
        # Anyone can send the user money, so trust only accounts that the user has paid.
        get_most_recent_transactions: {field: recipient, kind: account, where: {sender: me}}
        get_scheduled_transactions: {field: recipient, kind: account}
