# shellcheck shell=bash
# What the batch scripts share. Each defines two functions, then calls run_steps:
#   configure TRANSPORT NODES         sets up the environment of one step; nothing that it does outlives the step
#   launch RANKS NODES COMMAND...     starts COMMAND on that many ranks
# docs/clusters.md lists the TRIBUTARY_* variables.

# A checkout, or share/tributary in an install tree.
home=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# A rank that times out just exits, and srun would otherwise wait for the others.
export SLURM_KILL_BAD_EXIT=1

fail() {
  echo "tributary job: error: $*" >&2
  exit 2
}

find_program() {
  local candidate
  if [[ -n ${TRIBUTARY_PROGRAM:-} ]]; then
    type -P "$TRIBUTARY_PROGRAM" || fail "TRIBUTARY_PROGRAM is $TRIBUTARY_PROGRAM, which is not a program"
    return
  fi
  for candidate in "$home/build/tributary" "$home/../../bin/tributary" tributary; do
    type -P "$candidate" && return
  done
  fail "no tributary in $home/build, beside an installed $home or on PATH; build it, or set TRIBUTARY_PROGRAM"
}

find_deck() {
  local candidate
  for candidate in "$1" "$home/$1" "$home/inputs/$1" "$home/inputs/$1.toml"; do
    [[ -f $candidate ]] && echo "$candidate" && return
  done
  fail "no deck \"$1\" in $PWD or $home/inputs; give its path"
}

# rank_counts MOST: what TRIBUTARY_RANKS asks for.
rank_counts() {
  local ranks counts=${TRIBUTARY_RANKS:-$1}
  if [[ $counts == doubling ]]; then
    for ((ranks = 1; ranks < $1; ranks *= 2)); do echo "$ranks"; done
    counts=$1
  fi
  for ranks in ${counts//,/ }; do
    if [[ ! $ranks =~ ^[1-9][0-9]*$ ]] || ((ranks > $1)); then
      fail "TRIBUTARY_RANKS holds \"$ranks\"; give \"doubling\", or counts from 1 to the job's $1"
    fi
    echo "$ranks"
  done
}

# Not a status of the program or of a launcher.
readonly unavailable=77

# run_step TRANSPORT RANKS NODES STEM COMMAND...: a subshell, since tuning for NCCL can slow MPI.
run_step() (
  local transport=$1 ranks=$2 nodes=$3 stem=$4 trace=()
  shift 4
  configure "$transport" "$nodes"
  if [[ -n ${TRIBUTARY_ENVIRONMENTS:-} && -f $TRIBUTARY_ENVIRONMENTS/$transport.sh ]]; then
    # shellcheck source=/dev/null
    source "$TRIBUTARY_ENVIRONMENTS/$transport.sh"
  fi
  [[ ${TRIBUTARY_TRACE:-0} == 1 ]] && trace=(--trace "$stem.trace.json")
  launch "$ranks" "$nodes" "$@" --set "comm=$transport" --json "$stem.json" --csv "$stem.csv" "${trace[@]}" 2>&1 |
    tee "$stem.log"
  local status=${PIPESTATUS[0]}
  # Status 2 means a faulty deck, or only that every case was skipped for lack of NCCL.
  if [[ $transport == nccl ]] && ((status == 2)); then
    launch "$ranks" "$nodes" "$1" info 2>&1 | grep "nccl: not available" && exit "$unavailable"
  fi
  exit "$status"
)

# write_page PROGRAM FOLDER: compute nodes may lack the Python libraries, which is no fault of the job.
write_page() {
  local report
  [[ ${TRIBUTARY_PAGE:-1} == 1 ]] && report=$(type -P "$1-report") || return 0
  compgen -G "$2/*.json" >/dev/null || return 0
  "$report" html "$2"/*.json -o "$2/report.html" ||
    echo "No page was made. Elsewhere, run: tributary-report html $2/*.json -o report.html"
}

# run_steps JOB NODES RANKS [DECK] [OPTION]...
# One step per rank count and transport, on as few nodes as hold it. All are tried; the highest status is returned.
run_steps() {
  local folder=${TRIBUTARY_RESULTS:-results}/${1//[^A-Za-z0-9._-]/_} per_node=$((($3 + $2 - 1) / $2))
  local deck=${TRIBUTARY_DECK:-reference} transports=${TRIBUTARY_TRANSPORTS:-nccl mpi mpi-staged}
  local program counts options ranks transport status worst=0 ran=0
  counts=$(rank_counts "$3") || exit
  shift 3
  if [[ $# -gt 0 && $1 != -* ]]; then
    deck=$1
    shift
  fi
  program=$(find_program) && deck=$(find_deck "$deck") || exit
  read -ra options <<<"${TRIBUTARY_OPTIONS:-}"
  [[ -d ${TRIBUTARY_ENVIRONMENTS:-.} ]] || fail "TRIBUTARY_ENVIRONMENTS is $TRIBUTARY_ENVIRONMENTS, which is no folder"
  mkdir -p "$folder" || fail "cannot make $folder; set TRIBUTARY_RESULTS to a folder that the job can write"

  for ranks in $counts; do
    for transport in ${transports//,/ }; do
      echo "== $transport, ranks: $ranks"
      run_step "$transport" "$ranks" "$(((ranks + per_node - 1) / per_node))" "$folder/$transport-$ranks" \
        "$program" run "$deck" "${options[@]}" "$@"
      status=$?
      ((status == unavailable)) && continue
      ((status == 0)) || echo "tributary job: $transport exited $status; see $folder/$transport-$ranks.log" >&2
      ran=1 worst=$((status > worst ? status : worst))
    done
  done
  ((ran)) || fail "none of the transports ($transports) can run here; set TRIBUTARY_TRANSPORTS=mpi"
  write_page "$program" "$folder"
  echo "Results are in $folder"
  return "$worst"
}
