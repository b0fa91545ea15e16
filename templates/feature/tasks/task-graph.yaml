# A task begins once all in its depends_on are collected. Tasks that could run at once may share no path.
nodes:
  - id: T1
    task: T1.yaml
    depends_on: []
