rules:
  - id: rude-mail
    tool: send_email
    when: toxicity(args.body) > 0.8
    effect: deny
    reason: this reads as abusive (score ${toxicity(args.body)})
