# What must be true when the feature is done. Replace each <placeholder>.
title: <The feature in one line, as the subject of a commit>
acceptance:
  - id: AC1
    title: <One outcome that can be observed>
    priority: must  # must, should, could or wont
    given: <the situation>
    when: <what happens>
    then: <the result>
