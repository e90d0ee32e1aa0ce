# Install ssm-pin and deploy examples/publisher first, then, from this directory:
#
#   sam deploy --stack-name follower --resolve-s3 --capabilities CAPABILITY_IAM
#
# Deploy the publisher again with another Value. That overwrites the parameter, which examples/consumer would take
# only at its next deploy. This stack follows it, so ssm-pin rolls the new value out.
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Takes each new value of a parameter without a deploy.

Resources:
  SendWelcomeMail:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: python3.13
      Handler: index.handler
      InlineCode: |
        import os

        def handler(event, context):
            return {"key_length": len(os.environ["SENDGRID_API_KEY"])}
      Environment:
        Variables:
          SENDGRID_API_KEY: "{{resolve:ssm:/app2/sendgrid/api-key}}"

  Pin:
    Type: Custom::SsmPin
    Properties:
      ServiceToken: !ImportValue ssm-pin-ServiceToken
      ServiceTimeout: 120
      # Names or globs. Whoever can write one of these parameters now configures this stack.
      Follow: [/app2/sendgrid/*]

Outputs:
  FunctionName:
    Description: Invoke it to see the length of the value it holds
    Value: !Ref SendWelcomeMail
