AllCops:
  NewCops: enable
  SuggestExtensions: false
  TargetRubyVersion: 3.1

# An example is one short script, best read from top to bottom.
Metrics:
  Enabled: false
