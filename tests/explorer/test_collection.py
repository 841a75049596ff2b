"""Case files as pytest's tests."""

from tests.released import STORED

SAMPLE = (STORED / "case.yaml").read_text()
DUPLICATE = """
version: 1
steps:
- create: {apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {secrets: 1}}}
- create: &secret {apiVersion: v1, kind: Secret, metadata: {name: s}}
- create: *secret
"""
RATIO = """
version: 2
steps:
- create:
    apiVersion: v1
    kind: LimitRange
    metadata: {name: range}
    spec: {limits: [{type: Container, maxLimitRequestRatio: {memory: "2.007"}}]}
- create:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: job}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: a, resources: {requests: {memory: 1000Mi}, limits: {memory: 2007Mi}}}]
  waitForPods: true
"""


def test_each_outcome(pytester):
    files = {
        "passes": SAMPLE,
        "wrong-figure": SAMPLE.replace("requests.cpu: 300m", "requests.cpu: 301m"),
        "wrong-verdict": SAMPLE.replace("refused: false", "refused: too much"),
        "known-defect": DUPLICATE,
        "lacking": SAMPLE.replace("resize-subresource", "image-streams"),
        "gone": SAMPLE + "- delete: Pod/web\n",
    }
    pytester.makefile(".quota.yaml", **files)
    result = pytester.runpytest_subprocess("-rx")
    result.assert_outcomes(passed=1, failed=2, xfailed=1, skipped=1, errors=1)
    result.stdout.fnmatch_lines_random(
        [
            "step 4, create Pod/web: model and cluster agree, but not with the test's own figures",
            "step 4, create Pod/web: model and cluster agree, but not with the case",
            "expected: refused, with the words 'too much'",
            "*cannot delete Pod/web: its create was refused, or it has been deleted",
            "XFAIL known-defect.quota.yaml::known-defect - known defect duplicate-forbidden*",
        ]
    )


def test_a_known_defect_that_decides_a_controllers_pods_is_no_failure(pytester):
    huge = RATIO.replace('maxLimitRequestRatio: {memory: "2.007"}', "min: {memory: 1Mi}")
    pytester.makefile(".quota.yaml", ratio=RATIO, huge=huge.replace("2007Mi", "10E"))
    result = pytester.runpytest_subprocess("-rxsE", "--quota-timeout=3")
    result.assert_outcomes(xfailed=1, errors=1)
    result.stdout.fnmatch_lines_random(["XFAIL*exact-ratio-refused*", "*past 64 bits*"])


def test_a_bad_file_is_a_collection_error_without_a_traceback(pytester):
    pytester.makefile(".quota.yaml", bad=SAMPLE.replace("dryRun", "dryrun"))
    result = pytester.runpytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(
        ["*bad.quota.yaml, step 3: dryrun: Extra inputs are not permitted*"]
    )
    result.stdout.no_fnmatch_line("*Error*")
