id: T1
title: <One bounded change>
description: <What the worker needs to know>
priority: P2  # P0 goes first, P3 last
acceptance_refs: [AC1]
constraints:
  allowed_paths:
    - <src/part/**>
  forbidden_paths: []
verify:
  commands:
    - id: test
      command: <a shell line that passes only once this is done>
      required: true
      timeout_ms: 600000
