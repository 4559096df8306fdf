"""Whom a meme can attack, and how: stored name -> the words on the page. Votes and rows share the names."""

TARGETS = {
    "race": "Race",
    "ethnicity": "Ethnicity or nationality",
    "religion": "Religion",
    "sex": "Sex",
    "gender-identity": "Gender identity",
    "sexuality": "Sexuality",
    "disability": "Disability",
    "other": "Other",
}
ATTACKS = {
    "dehumanising": "Dehumanising",
    "inferiority": "Inferiority",
    "inciting-violence": "Inciting violence",
    "mocking": "Mocking",
    "contempt": "Contempt",
    "slur": "Slur",
    "exclusion": "Exclusion",
}
