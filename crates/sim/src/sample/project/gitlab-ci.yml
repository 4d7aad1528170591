test:
  script:
    - sh test.sh

docs:
  script:
    - sh check-docs.sh
