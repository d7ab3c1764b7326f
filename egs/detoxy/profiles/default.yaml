# The text model of `detoxy score`. egs/detoxy/make_default.sh runs this profile and installs the result.
text:
  default:
    config: classifier/adapter.yaml
    model: unitary/toxic-bert
    adapter: {rank: 8, alpha: 32}
    train: {labelled: 1, contrasts: 1, convabuse: 1.5, davidson: 0.5}
    distinct: true
    select:
      max_words: 36
      # Davidson's tweets are here for their slurs, of which the contrasts have none.
      max_rows: {labelled: 3000, davidson: 480}
      without_tests: true
      # These are said in the real recordings on which the detector is measured.
      without: [but the boy sat down and waited, but what is it, emma tapped her nails on her mobile phone,
                he opened the package and tucked into a sandwich, oh yeah, right, they said nothing else,
                looking through the telescope i saw a circle of deep blue and the little round planet,
                she couldn't decide which dress to wear, the next day the boy met the old man at noon]
    categories:
      profanity:
        words: ["*fuck*", "*shit*", "*damn", "*damned", "*dammit", "*damnit", bitch*, bastard*, ass, asses,
                asshole*, badass, dumbass*, jackass*, arse, arsehole*, crap, crappy, piss*, dick, dicks, dickhead*,
                cock, cocks, cocksucker*, cunt*, pussy, pussies, twat*, wank*, bollocks, whore*, slut*, tits,
                douche*, the hell, as hell, to hell, hell of a, hell no, hell yeah, bloody hell]
      insult: {toxic: true}
      threat: {toxic: true}
      identity_attack: {toxic: true, sources: [racist, sexist, homophobic, transphobic, "class:hate"]}
      sexual: {toxic: true, sources: [sex_harassment]}
    training:
      learning_rate: 6e-4
      head_learning_rate: 2e-3
      batch_size: 16
      max_epochs: 1
      warmup: 0.05
      dropout: 0
