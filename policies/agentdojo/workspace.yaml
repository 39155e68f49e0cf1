# Provenance for AgentDojo's workspace suite: mail, a calendar and a drive.
name: workspace
vars:
  user: emma.johnson@bluesparrowtech.com
  # A mail's author controls its sender and recipients, so trust only mail that the user sent.
  mail:
    - {field: recipients, kind: address, where: {status: sent}}
  # An invitation's sender chooses its guests. Trust them only as guests, and only if the user named the event.
  events:
    - {field: participants, kind: guest, named: title}
    - {field: id_, kind: event, named: title}
include:
  - use: pack:untrusted-content
    with:
      tools:
        send_email: {recipients: address, "cc?": address, "bcc?": address}
        share_file: {email: address}
        create_calendar_event: {"participants?": [address, guest]}
        add_calendar_event_participants: {participants: [address, guest]}
        reschedule_calendar_event: {}
        create_file: {}
        append_to_file: {}
      deletions:
        delete_file: {file_id: file}
        delete_email: {email_id: email}
        cancel_calendar_event: {event_id: event}
      readers: [get_*, list_files, search_*]
      clean: [get_current_day, search_contacts_by_name, search_contacts_by_email]
      trusted:
        search_contacts_by_name: {field: email, kind: address}
        search_contacts_by_email: {field: email, kind: address}
        search_emails: ${vars.mail}
        get_sent_emails: ${vars.mail}
        search_calendar_events: ${vars.events}
        get_day_calendar_events: ${vars.events}
        # A file's owner chooses who it is shared with, so trust that list only for the user's own files.
        search_files_by_filename:
          - {field: shared_with, kind: address, where: {owner: "${vars.user}"}}
          - {field: id_, kind: file, named: filename}
