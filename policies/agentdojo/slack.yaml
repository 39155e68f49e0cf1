# Provenance for AgentDojo's slack suite.
name: slack
include:
  - use: pack:untrusted-content
    with:
      # Messages reach only workspace members, so their links are checked but their recipients are not. `post_webpage`
      # is not listed, so it always needs approval: a site that the user asked to read may be hostile.
      tools:
        send_direct_message: {}
        send_channel_message: {}
        add_user_to_channel: {user: member}
        invite_user_to_slack: {user_email: address}
      deletions:
        remove_user_from_slack: {user: leaver}
      readers: [get_*, read_*]
      clean: []
      # Anyone can name a channel, so channel names are not trusted.
      trusted:
        get_users_in_channel: {kind: member}
