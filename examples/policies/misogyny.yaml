name: misogyny
question: Is this meme misogynistic?
positive: misogynistic
negative: not misogynistic
guidelines: |
  A meme is misogynistic when it demeans women or girls for being women.

  It may put them in a fixed role, such as the kitchen, or call them stupid, emotional or bad drivers.
  It may shame them for their bodies, clothes or sex lives, or treat them as sexual objects.
  It may joke about beating or raping women, or mock feminists as a way to mock women.

  These are not misogynistic: attacks on any other group; rude jokes with no such target;
  criticism of one woman for what she did; quoting sexism in order to condemn it.

  Judge the picture and the words together.
details:
  - {id: kind, ask: What kind?, many: [stereotype, shaming, objectification, violence]}
  - {id: strength, ask: How strong?, one: [mild, strong]}
  - {id: why, ask: Why?, text: true}
practice:
  - picture: A woman at a lectern
    text: Her budget does not add up
    answer: negative
    because: It criticises what she did, and not that she is a woman.
  - picture: A car in a ditch
    text: This is why women should not drive
    answer: positive
    because: It blames all women, by a stereotype.
