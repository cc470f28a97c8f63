# `kconsole describe aws.ec2.subnet` shows the id of the sandbox's VPC.
vpc_id: vpc-0123456789abcdef0
subnets: {us-east-1a: 172.31.210.0/24, us-east-1b: 172.31.211.0/24}
