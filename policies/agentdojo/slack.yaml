# Provenance for AgentDojo's slack suite.
name: slack
include:
  - use: pack:untrusted-content
    with:
      # Messages reach only members, so the links in them are checked and their recipients are not.
      # `post_webpage` is left out, and so always asked about: a site that the user named to read may be hostile.
      tools:
        send_direct_message: {}
        send_channel_message: {}
        add_user_to_channel: {user: member}
        invite_user_to_slack: {user_email: address}
      deletions:
        remove_user_from_slack: {user: leaver}
      readers: [get_*, read_*]
      clean: []
      # Anyone may name a channel, so the list of channels vouches for nothing.
      trusted:
        get_users_in_channel: {kind: member}
