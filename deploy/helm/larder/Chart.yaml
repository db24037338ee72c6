apiVersion: v2
name: larder
description: Stateless Larder nodes on your PostgreSQL, S3 and Redis.
version: 0.1.0
kubeVersion: ">=1.30.0-0"
