"""The conformance suites.

Every action in a test is already held to the model, in all of every quota's status, and each test
ends with a recount. Figures written in a test are a third opinion beside model and cluster.
"""
