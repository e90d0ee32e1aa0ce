# shellcheck shell=bash
# Source this to keep SAM and the AWS clients away from any real account.
unset AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN
export AWS_ACCESS_KEY_ID=offline AWS_SECRET_ACCESS_KEY=offline
export AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1
export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
# Nothing can listen on port 0, so a stray call (SAM asks STS for the account ID) fails at once.
export AWS_ENDPOINT_URL=http://127.0.0.1:0 AWS_MAX_ATTEMPTS=1 AWS_EC2_METADATA_DISABLED=true
export SAM_CLI_TELEMETRY=0
