"""Plans, writes and lists EKS add-ons and the AWS resources that they depend on."""
