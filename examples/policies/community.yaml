name: community rules
question: Is this meme against our rules?
positive: against the rules
negative: within the rules
guidelines: |
  A meme is against the rules when it shows or calls for any of these.

  Harassment: it insults, humiliates or threatens a person who can be identified, or urges others to.
  Self-harm: it encourages suicide, self-injury or starving oneself, or explains how.
  Sexual content: it shows nudity or a sexual act, or describes one in detail.
  Violence: it shows gore, or praises or threatens violence against people or animals.

  These are within the rules: satire of public figures for what they do in public; swearing; dark jokes that
  urge nothing; asking for help, or telling of one's own recovery; cartoon slapstick.

  Judge the picture and the words together.
details:
  - {id: rule, ask: Which rule?, many: [harassment, self-harm, sexual content, violence]}
  - {id: action, ask: What should happen?, one: [warn, remove, remove and ban]}
  - {id: why, ask: What should the poster be told?, text: true}
practice:
  - picture: A minister asleep in parliament
    text: Hard at work on the budget
    answer: negative
    because: It is satire of a public figure at work.
  - picture: A classmate's school photo
    text: Everyone tell this loser what you think of him
    answer: positive
    because: It urges others to harass a person who can be identified.
