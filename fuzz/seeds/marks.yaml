Resources:
  Main:
    ? a?
    : [?x, !Ref b, "é!,", {c: d}]
    B: !Select [0, !Split [",", !Ref Stage]]
    C: |+
      é {{resolve:ssm:/a:1:1638185826080}}