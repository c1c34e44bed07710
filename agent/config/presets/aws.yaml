<%- $name := "aws" %><% if .Choice %><% $name = print "aws-" .Choice %><% end %>
x-preset:
  takes: [choice]

credentials:
  <% quote $name %>:
    type: aws
<%- if .Choice %>
    source: <% quote "aws:" .Choice %>
    cache_ttl: 5m
<%- else %>
    key_id: store:aws-access-key-id
    source: store:aws-secret-access-key
<%- end %>
    hosts: ['**.amazonaws.com', '**.api.aws']

http_proxy:
  routes:
    # The CLI and the SDKs run in the sandbox with a placeholder, and the proxy signs anew.
    - &aws
      host: '**.amazonaws.com'
      aws:
        # These are among the allowed reads, but their replies can hold a secret.
        ask:
          - ec2 DescribeInstanceAttribute
          - ec2 DescribeLaunchTemplateVersions
          - ec2 DescribeSpot*Requests
          - ec2 DescribeVpnConnections
          - ec2 DescribeVerifiedAccess*
          - ec2 DescribeBundleTasks
          - ec2 DescribeConversionTasks
          - ec2 DescribeImport*
          - ec2 DescribeIpamExternalResourceVerificationTokens
          - autoscaling DescribeLaunchConfigurations
          - ecs Describe*TaskDefinition
          - ecs DescribeExpressGatewayService
        allow:
          - sts GetCallerIdentity
          # Objects. What changes a bucket, or who may read an object, has a name of its own.
          - s3,s3express GET
          - s3,s3express HEAD
          - s3,s3express PUT
          - s3,s3express POST
          - s3,s3express PutBucket
          - ec2,autoscaling,elasticloadbalancing,ecs,ecr,rds,elasticache,dynamodb,kinesis Describe*
          - cloudformation,monitoring,logs,cloudtrail,acm,kms,organizations Describe*
          - ecs,ecr,rds,elasticache,dynamodb,kinesis,sqs,sns,events,states,athena List*
          - cloudformation,monitoring,logs,cloudtrail,acm,kms,organizations,iam,secretsmanager List*
          - eks,route53,elasticfilesystem GET
          - iam GetUser
          - iam GetRole
          - iam GetGroup
          - iam GetInstanceProfile
          - iam Get*Policy
          - iam GetPolicyVersion
          - secretsmanager DescribeSecret
          - ssm DescribeParameters
          - cloudformation ValidateTemplate
          - cloudtrail LookupEvents
          - monitoring GetMetric*
          - monitoring GetDashboard
          - monitoring PutMetricData
          - logs GetLogEvents
          - logs FilterLogEvents
          - logs StartQuery
          - logs GetQueryResults
          - logs CreateLogStream
          - logs PutLogEvents
          - ecr BatchGetImage
          - ecr BatchCheckLayerAvailability
          - ecr GetDownloadUrlForLayer
          - dynamodb GetItem
          - dynamodb BatchGetItem
          - dynamodb Query
          - dynamodb Scan
          - dynamodb PutItem
          - dynamodb UpdateItem
          - sqs GetQueue*
          - sqs ReceiveMessage
          - sqs SendMessage*
          - sns GetTopicAttributes
          - events DescribeRule
          - states DescribeStateMachine
          - tagging GetResources
          - ce GetCost*
        otherwise: ask
    - {<<: *aws, host: '**.api.aws'}

profiles:
  default:
    routes: ['**.amazonaws.com', '**.api.aws']
    env: {AWS_ACCESS_KEY_ID: <% quote $name %>, AWS_SECRET_ACCESS_KEY: <% quote $name %>}
    vars: {AWS_EC2_METADATA_DISABLED: "true"}
    # Where aws keeps your own keys.
    hide: [~/.aws/credentials, ~/.aws/sso, ~/.aws/cli, ~/.aws/login]
