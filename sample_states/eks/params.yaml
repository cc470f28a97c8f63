# `kconsole describe aws.ec2.subnet` shows the id of the sandbox's VPC.
vpc_id: vpc-0123456789abcdef0
subnets: {us-east-1a: 172.31.200.0/24, us-east-1b: 172.31.201.0/24}
# An IAM role or user that exists, and that may then read the cluster.
viewer_arn: arn:aws:iam::111122223333:role/viewers
# To upgrade, raise this by one minor version, and the add-ons with it.
version: "1.33"
addon_versions: {}
