- id: pytest-quota-check
  name: check manifests against their quota
  description: Fails if a quota or a LimitRange would refuse part of the deploy, or stall it.
  entry: pytest-quota check
  language: python
  # Objects share their quota, so the changed files alone say nothing. The user's `args` must name
  # the whole deploy: a repository's root is seldom one.
  pass_filenames: false
  files: (?i)\.(ya?ml|json|tpl|env|tgz)$|(^|/)Kustomization$
