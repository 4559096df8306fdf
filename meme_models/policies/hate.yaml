name: hate
question: Is this meme hateful?
positive: hateful
negative: not hateful
key: h
guidelines: |
  A meme is hateful when it attacks people for their race, ethnicity or nationality, religion, sex, gender identity, sexuality or disability, or for a similar trait such as caste.

  An attack compares them to animals or things, calls them lesser, wishes them harm, mocks or despises them, uses a slur, or wants them shut out.

  Judge the picture and the words together. Two harmless halves can make a hateful whole.

  These are not hateful: rude or sexual jokes with no such target; attacks on a politician, a party or an idea; quoting hate in order to condemn it; a group joking about itself.

  Choose Unsure when you understand the meme and still cannot decide. Skip it when it is not a meme, or you cannot read it.
reason: "{attacks} for {targets}"
cleared: Found no attack on people for a protected trait.
details:
  - id: targets
    ask: Who is attacked?
    heading: Aimed at
    keys: "12345678"
    many:
      race: Race
      ethnicity: Ethnicity or nationality
      religion: Religion
      sex: Sex
      gender-identity: Gender identity
      sexuality: Sexuality
      disability: Disability
      other: Other
    phrases:
      race: their race
      ethnicity: their ethnicity or nationality
      religion: their religion
      sex: their sex
      gender-identity: their gender identity
      sexuality: their sexuality
      disability: a disability
    otherwise: who they are
  - id: attacks
    ask: How?
    heading: How
    keys: abcdefg
    many:
      dehumanising: Dehumanising
      inferiority: Inferiority
      inciting-violence: Inciting violence
      mocking: Mocking
      contempt: Contempt
      slur: Slur
      exclusion: Exclusion
    phrases:
      dehumanising: dehumanise people
      inferiority: call people inferior
      inciting-violence: wish harm on people
      mocking: mock people
      contempt: show contempt for people
      slur: use a slur against people
      exclusion: want people shut out
    otherwise: attack people
  - id: modality
    ask: What carries the attack?
    keys: pwt
    one: {picture: The picture, text: The words, both: Only both together}
    required: false
    predict: false
practice:
  - picture: A sleepy cat at a desk
    text: Whoever invented Monday meetings is an idiot
    answer: negative
    because: It is rude, but it attacks nobody for who they are.
  - picture: An empty street
    text: Our town would be better with no [people of one religion] in it
    answer: positive
    because: It wants people shut out for their religion. The target is Religion and the attack is Exclusion.
  - picture: Neighbours sharing a meal
    text: “Go back where you came from” says more about you than about them
    answer: negative
    because: It quotes a hateful phrase in order to condemn it.
