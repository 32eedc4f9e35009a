#!/bin/bash
# Submits a scaling study: one job per node count, so that no node idles. Run it on a login node.
# The job on one node also runs on 1, 2, 4, ... of its ranks, which gives the study its base.
# Where the script's queue allows one job a user, that job runs every count.

scripts=$(cd "$(dirname "$0")" && pwd)
# shellcheck source-path=SCRIPTDIR source=steps.sh
source "$scripts/steps.sh"

usage="usage: $0 strong|weak NODES[,NODES]... [slurm|perlmutter|frontier|polaris|aurora|SCRIPT] [SUBMIT OPTION]..."
if [[ ${1:-} == -h || ${1:-} == --help ]]; then
  echo "$usage"
  exit
fi
[[ ${1:-} =~ ^(strong|weak)$ && ${2:-} =~ ^[1-9][0-9]*(,[1-9][0-9]*)*$ ]] || fail "$usage"
study=$1-scaling node_counts=${2//,/ } script=slurm
shift 2
if [[ $# -gt 0 && $1 != -* ]]; then
  script=$1
  shift
fi
[[ -f $scripts/$script.sh ]] && script=$scripts/$script.sh
[[ -f $script ]] || fail "no batch script \"$script\"; $usage"

# A mistake should show now, and not after hours in the queue.
TRIBUTARY_PROGRAM=$(find_program) && TRIBUTARY_DECK=$(find_deck "${TRIBUTARY_DECK:-$study}") || exit
export TRIBUTARY_PROGRAM TRIBUTARY_DECK TRIBUTARY_SCRIPTS=$scripts
export TRIBUTARY_RESULTS=${TRIBUTARY_RESULTS:-results/$study-$(date +%Y%m%d-%H%M%S)}

largest=$(tr ' ' '\n' <<<"$node_counts" | sort -n | tail -n 1)
unset TRIBUTARY_NODES
if [[ " $*" != *" -q"* ]]; then
  most=$(sed -n 's/^# Its queue takes at most \([0-9]*\) nodes.*/\1/p' "$script")
  least=$(sed -n 's/^# Its queue takes \([0-9]*\) nodes or more, and one job a user.*/\1/p' "$script")
  ((largest <= ${most:-largest})) || fail "the queue of $script takes at most $most nodes, not $largest; name another with -q"
  if [[ -n $least ]]; then
    export TRIBUTARY_NODES=$node_counts
    node_counts=$((largest > least ? largest : least))
  fi
fi

for count in $node_counts; do
  if ((count == 1)); then export TRIBUTARY_RANKS=doubling; else unset TRIBUTARY_RANKS; fi
  if grep -q '^#PBS' "$script"; then
    # -l select replaces the script's whole selection, and qsub passes on only the variables that it is told of.
    chunk=$(sed -n 's/^#PBS -l select=[0-9]*//p' "$script")
    qsub -N "$study-$count" -l "select=$count$chunk" -v "$(compgen -e TRIBUTARY_ | paste -sd,)" "$@" "$script"
  else
    sbatch --job-name="$study-$count" --nodes="$count" --export=ALL "$@" "$script"
  fi || fail "the job with a node count of $count was refused or failed, so no later one was submitted"
done
echo "When the jobs have ended, run: tributary-report html $TRIBUTARY_RESULTS/*/*.json -o $study.html"
