- replies:
    - say: The mission asks for 1.4.
      call: {deploy: {version: "1.4"}}
    - say: Version 1.4 is deployed.
