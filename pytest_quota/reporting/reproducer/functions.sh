# What follows is the same in every script. It needs a POSIX shell, awk and kubectl.

[ $# = 1 ] || { echo "usage: sh $0 CONTEXT" >&2; exit 2; }
context=$1
: "${TIMEOUT:=15}" "${POD_TIMEOUT:=180}"
run=$(od -An -N4 -tx1 /dev/urandom | tr -d ' \n')
work=$(mktemp -d) || exit 3
watches='' followed='' racers='' others='' writes=0 judged=''
# A short TIMEOUT is for the step that failed. The way there waits for what it needs.
limit=$((TIMEOUT > 15 ? TIMEOUT : 15))
: >"$work/made"

say() { printf '\n%s\n' "$1"; }
unknown() { printf '\nCould not find out: %s.\n' "$1" >&2; exit 3; }
agrees() { printf '\nThe cluster did what was expected where the test failed.\n'; exit 0; }
kube() { kubectl --context "$context" "$@"; }
must() { kube "$@" || unknown "kubectl failed"; }

# Until `judge` is called, the script is only on its way to the step that failed.
judge() { judged=yes limit=$TIMEOUT; echo "  this is where the test failed"; }
differs() {
  [ -n "$judged" ] || unknown "on the way to the step that failed, $1"
  printf '\nThe cluster differs: %s.\n' "$1" >&2
  exit 1
}

# Remember an object to delete at the end.
made() { printf '%s\n' "$1" >>"$work/made"; }

clean_up() {
  for pid in $watches $racers $others; do kill "$pid" 2>/dev/null; done
  if [ -n "$KEEP" ]; then
    sed 's/^/kept /' "$work/made"
  elif [ -s "$work/made" ]; then
    unblock >/dev/null 2>&1
    xargs kubectl --context "$context" delete --ignore-not-found --wait=false <"$work/made"
  fi >&2
  rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 2' INT TERM HUP

# Repeat a check until it holds, or until what it shows has not changed for a while.
# A check returns 1 for a difference, and 2 while pods are starting.
eventually() {
  began=$(date +%s) last=''
  since=$began
  while :; do
    "$@" >"$work/look"
    result=$? now=$(date +%s) patience=$limit
    [ $result = 0 ] && return 0
    [ $result = 2 ] && patience=$POD_TIMEOUT
    [ "$(cat "$work/look")" = "$last" ] || since=$now last=$(cat "$work/look")
    [ $((now - since)) -gt "$patience" ] || [ $((now - began)) -gt 900 ] && return $result
    sleep 0.1
  done
}

# The first argument is the symptom, and the rest a check that must come to hold.
insist() {
  symptom=$1; shift
  eventually "$@"
  result=$?
  cat "$work/look"
  [ $result = 2 ] && unknown "pods did not start. They need nodes, or \`pytest-quota up\`"
  [ $result = 0 ] || differs "$symptom"
}

# A controller may only be passing through the expected state, so it must stay there.
steadily() {
  "$@" >"$work/first" || { passing=$?; cat "$work/first"; return $passing; }
  sleep 2
  "$@"
}

# Quantities are compared by value, so that 1Gi is 1024Mi. The server echoes even `+1` and `1.`.
QUANTITIES='
  function value(text,  unit) {
    unit = text; sub(/^[-+]?[0-9.]+([eE][-+]?[0-9]+)?/, "", unit)
    text = substr(text, 1, length(text) - length(unit))
    if (unit ~ /i$/) return text * 1024 ^ index("KMGTPE", substr(unit, 1, 1))
    return unit == "" ? text + 0 : text * 1000 ^ (index("num kMGTPE", unit) - 4)
  }
  function by_value(text,  done) {
    while (match(text, /[+]?[0-9]+\.?[0-9]*([eE][-+]?[0-9]+|[KMGTPE]i|[numkMGTPE])?/)) {
      done = done substr(text, 1, RSTART - 1)
      done = done sprintf("<%.15g>", value(substr(text, RSTART, RLENGTH)))
      text = substr(text, RSTART + RLENGTH)
    }
    return done text
  }'

# Namespaces.

# A quota that came before the cluster's own objects could miss them.
await_namespace() {
  : "${home:=$1}"
  eventually has_default_objects "$1" || unknown "$1 never got its default ServiceAccount"
}
has_default_objects() {
  kube -n "$1" get serviceaccount/default configmap/kube-root-ca.crt -o name 2>&1 || return 1
}

# Writes.

# An answer that the next write may get: `admitted` or `refused`, and words that it must contain.
expect() { (IFS=$(printf '\t'); printf '%s\n' "$*") >>"$work/allowed"; }

# Admission reads from a cache, so dry runs wait for it. Then the write is sent once, and judged.
send() {
  cat >"$work/body"
  eventually is_allowed "$@" --dry-run=server
  is_allowed "$@"
  result=$?
  awk -F '\t' '{ $1 = $1; print "  expected: " $0 }' OFS=' ... ' "$work/allowed"
  printf '      live: %s\n' "$answer"
  rm "$work/allowed"
  [ $result = 0 ] && return
  is_verdict "$answer" || unknown "the write failed for a reason other than quota"
  differs "the write did not get the expected answer"
}
is_allowed() {
  answer=$(answer_to "$@" <"$work/body")
  answer=$answer awk -F '\t' "$QUANTITIES"'
    BEGIN { live = by_value(ENVIRON["answer"]) }
    index(live, $1) == 1 {
      for (i = 2; i <= NF; i++) if (!index(live, by_value($i))) next
      found = 1
    }
    END { exit !found }' "$work/allowed"
}
is_verdict() { printf '%s\n' "$1" | grep -Eq "^admitted|$VERDICTS"; }

# A conflict while admission writes the charge is no answer, and the write is sent again.
answer_to() {
  sent=$(cat) attempts=20
  until said=$(printf '%s\n' "$sent" | kube "$@" 2>&1); do
    attempts=$((attempts - 1))
    case $said in *'cannot be fulfilled on'*quota*) [ $attempts = 0 ] || continue ;; esac
    printf 'refused: %s\n' "$(printf %s "$said" | tr '\n' ' ')"
    return
  done
  printf 'admitted: %s\n' "$(printf %s "$said" | tr '\n' ' ')"
}

# One write of a race, from up to 16 clients at once. It is a `create` or an `other`.
racer() {
  answers=$work/answers.$1 body=$(cat) writes=$((writes + 1)); shift
  printf '%s\n' "$body" | answer_to "$@" >>"$answers" &
  racers="$racers $!"
  [ $((writes % 16)) != 0 ] || { wait $racers; racers=''; }
}
expect_admitted() {
  [ -z "$racers$others" ] || wait $racers $others
  racers='' others='' writes=0
  touch "$work/answers.create" "$work/answers.other"
  grep -Ehv "^admitted|$VERDICTS" "$work/answers.create" "$work/answers.other" &&
    unknown "a write failed for a reason other than quota"
  admitted=$(grep -c ^admitted "$work/answers.create")
  rm "$work"/answers.*
  printf '  creates admitted: expected %s to %s, live %s\n' "$1" "$2" "$admitted"
  [ "$admitted" -ge "$1" ] && [ "$admitted" -le "$2" ] ||
    differs "racing creates did not stop at the limit"
}

# Status. A quota is given as NAMESPACE/NAME, and a cluster quota as /NAME. Each figure is a row
# of QUOTA PART RESOURCE AMOUNT, where `-` means absent.

rows() {
  for part in hard used; do
    printf '{{range $key, $amount := %s.%s}}{{$name}}%s %s {{$key}} {{$amount}}{{"\\n"}}{{end}}' \
      "$1" $part "$2" $part
  done
}
FIGURES='{{$name := .metadata.name}}'$(rows .status)$(rows .status.total ' total')
FIGURES=$FIGURES'{{range .status.namespaces}}{{$in := .namespace}}'$(rows .status ' in {{$in}}')
FIGURES=$FIGURES'{{end}}end{{"\n"}}'

# Run kubectl with this verb on this quota, and with any further arguments.
on_quota() {
  verb=$1 place=${2%/*} name=${2#*/} kind=resourcequota; shift 2
  [ -n "$place" ] || kind=clusterresourcequota
  must -n "$place" "$verb" "$kind/$name" "$@"
}
read_figures() {
  for quota; do on_quota get "$quota" --ignore-not-found -o "go-template=$FIGURES"; done \
    >"$work/live"
}
figures_agree() {
  read_figures "$@"
  awk "$QUANTITIES"'
    { amount = $NF; sub(/ [^ ]*$/, "") }
    FILENAME == ARGV[1] { live[$0] = amount; next }
    {
      shown = $0 in live ? live[$0] : "-"
      row = "  " $0 ": expected " amount ", live " shown "\n"
      if (by_value(amount) != by_value(shown)) wrong = wrong row
      else if (/ used /) right = right row
    }
    END { printf "%s", wrong == "" ? right : wrong; exit wrong != "" }
  ' "$work/live" "$work/expected"
}
expect_figures() {
  cat >"$work/expected"
  insist "status is not what was expected" figures_agree "$@"
}

# On the way, any help will do. A healthy cluster can miscount until its next recount.
settle() {
  cat >"$work/expected"
  (limit=2; eventually figures_agree "$@") && return
  echo "  forcing a recount"
  recount "$@"
  insist "status is not what was expected" figures_agree "$@"
}

# An edit of spec.hard makes the controller count again. This key limits nothing.
recount() {
  for subject; do
    [ -n "$(on_quota get "$subject" --ignore-not-found -o name)" ] || continue
    for amount in '"1"' null; do
      edit='{"hard": {"'$RECOUNT'": '$amount'}}'
      case $subject in /*) edit='{"quota": '$edit'}' ;; esac
      on_quota patch "$subject" --type=merge -p '{"spec": '"$edit}" >/dev/null
      insist "status did not follow an edit of spec.hard" shows_the_edit "$subject" "$amount"
    done
  done
}
shows_the_edit() {
  read_figures "$1"
  if grep -v ' total ' "$work/live" | grep -qF "$RECOUNT"; then [ "$2" != null ]
  else [ "$2" = null ]; fi
}

# In every revision from `follow` on, a cluster quota's total must be the sum of its namespaces.
follow() {
  for quota; do
    log=$work/revisions.${quota#/}
    kubectl --context "$context" get clusterresourcequota "--field-selector=metadata.name=${quota#/}" \
      --watch -v=6 -o "go-template=$FIGURES" >"$log" 2>"$log.requests" &
    watches="$watches $!" followed="$followed $quota"
    (limit=$POD_TIMEOUT; eventually grep -qs watch=true "$log.requests") ||
      unknown "the watch did not start"
  done
}
watch_is_current() {
  read_figures "$1"
  [ -s "$log" ] && tail -n $(($(wc -l <"$work/live"))) "$log" | cmp -s - "$work/live"
}
expect_balance() {
  for followed_quota in $followed; do
    log=$work/revisions.${followed_quota#/}
    (limit=$POD_TIMEOUT; eventually watch_is_current "$followed_quota") ||
      unknown "the watch fell behind"
    awk "$QUANTITIES"'
      $2 == "total" && $3 == "used" { total[$4] = value($5); sum[$4] += 0 }
      $2 == "in" && $4 == "used" { sum[$5] += value($6) }
      $0 == "end" {
        for (key in sum) if (sprintf("%.15g", sum[key]) != sprintf("%.15g", total[key])) {
          printf "  total used %s: expected %.15g, live %.15g\n", key, sum[key], total[key]
          exit 1
        }
        split("", sum); split("", total)
      }' "$log" || differs "in one revision, the total is not the sum of its namespaces"
  done
}

# The quota controller looks for new kinds every 30 seconds, and counts one only at a recount.
await_counted() {
  must -n "$home" create quota probe "--hard=$1=1" >/dev/null
  (limit=$((limit + 35)); eventually is_counted "$1") || differs "no quota counts the new kind"
  on_quota delete "$home/probe" >/dev/null
}
is_counted() {
  edit='{"spec": {"hard": {"'$RECOUNT'": "'$(date +%s)'"}}}'
  on_quota patch "$home/probe" --type=merge -p "$edit" -o 'jsonpath={.status.used}' | grep -qF "$1"
}

# Controllers.

# Freed quota does not end a controller's back-off. An edit does.
wake() { kube -n "$1" annotate "$2" --all --overwrite "$WOKEN=$(date +%s)" >/dev/null 2>&1; }

# The pods that are neither finished nor being deleted, and how many of them are ready.
count_pods() {
  must -n "$1" get pods "$2" -o 'go-template={{range .items}}{{if not .metadata.deletionTimestamp}}
    {{- .status.phase}}{{range .status.conditions}} {{.type}}={{.status}}{{end}}{{"\n"}}
    {{- end}}{{end}}' >"$work/live"
  pods=$(grep -Evc '^(Succeeded|Failed)' "$work/live")
  ready=$(grep -c '^Running.* Ready=True' "$work/live")
}

# NAMESPACE SELECTOR CONTROLLERS PODS READY
has_pods() {
  count_pods "$1" "$2"
  printf '  pods: expected %s, live %s\n' "$4" "$pods"
  [ "$5" = 0 ] || printf '  ready pods: expected %s, live %s\n' "$5" "$ready"
  [ "$pods" -lt "$4" ] && [ "$3" != pods ] && wake "$1" "$3"
  [ "$5" != 0 ] && [ "$ready" -lt "$pods" ] && [ "$pods" -le "$4" ] && return 2
  [ "$pods" = "$4" ] || return 1
}

# NAMESPACE SELECTOR DEPLOYMENT complete|stalled
rollout_is() {
  must -n "$1" get "deployment/$3" -o 'go-template={{.metadata.generation}} {{.spec.replicas}}
    {{- with .status}} {{or .observedGeneration 0}} {{or .updatedReplicas 0}}
    {{- range .conditions}}{{if eq .type "ReplicaFailure"}} {{.message}}{{end}}{{end}}{{end}}
    {{- "\n"}}' >"$work/deployment"
  read -r generation replicas observed updated refusal <"$work/deployment"
  count_pods "$1" "$2"
  state=unfinished
  if [ "$generation" = "$observed" ] && [ "$ready" = "$pods" ]; then
    case $refusal in *'exceeded quota'*) state=stalled ;; esac
    [ "$pods" = "$replicas" ] && [ "$updated" = "$replicas" ] && state=complete
  fi
  printf '  rollout: expected %s, live %s with %s pods, of which %s are new\n' \
    "$4" $state "$pods" "$updated"
  [ $state = stalled ] && printf '  exceeded quota%s\n' "${refusal#*exceeded quota}"
  [ $state = "$4" ] && return
  [ "$ready" -lt "$pods" ] && return 2
  wake "$1" replicasets
  return 1
}

# NAMESPACE LABEL VALUE Complete|Failed
deployer_is() {
  must -n "$1" get replicationcontrollers -o 'go-template={{range .items}}
    {{- or (index .spec.template.metadata.labels "'"$2"'") "-"}} {{.spec.replicas}}
    {{- with .metadata.annotations}} {{index . "openshift.io/deployment.phase"}}{{end}}
    {{- "\n"}}{{end}}' >"$work/live"
  phase=$(awk -v wanted="$3" '$1 "" == wanted "" { phase = $3 } END { print phase }' "$work/live")
  printf '  deployer: expected %s, live %s\n' "$4" "${phase:-not started}"
  awk '{ sizes = sizes " " $2 } END { print "  pods wanted by each version:" sizes }' "$work/live"
  case $phase in "$4") return 0 ;; Complete | Failed) return 1 ;; *) return 2 ;; esac
}

steps
