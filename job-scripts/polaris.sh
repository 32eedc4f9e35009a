#!/bin/bash -l
#PBS -N tributary
#PBS -l select=1:system=polaris
#PBS -l place=scatter
#PBS -l walltime=00:30:00
#PBS -l filesystems=home:eagle
#PBS -q debug
#PBS -j oe
#
# Polaris (ALCF), 4 A100 per node. This follows the site's documentation, and was not run there.
#   qsub -A PROJECT -l select=2:system=polaris -v TRIBUTARY_DECK=transports job-scripts/polaris.sh
# Its queue takes at most 2 nodes. For more, name another with -q.

# qsub runs a copy of this file, and does not say where the original is.
cd "${PBS_O_WORKDIR:?submit this script with qsub}" || exit 2
installed=$(dirname "$(type -P "${TRIBUTARY_PROGRAM:-tributary}")")/../share/tributary/job-scripts
for scripts in "${TRIBUTARY_SCRIPTS:-}" job-scripts . "$installed"; do
  [[ -f $scripts/steps.sh ]] && break
done
# shellcheck source-path=SCRIPTDIR source=steps.sh
source "$scripts/steps.sh" || { echo "Set TRIBUTARY_SCRIPTS to Tributary's job-scripts folder." >&2; exit 2; }

configure() {
  module use /soft/modulefiles
  module load craype-accel-nvidia80
  export MPICH_GPU_SUPPORT_ENABLED=1
  # The libfabric plugin must not be forced on one node.
  [[ $1 == nccl ]] && (($2 > 1)) || return 0
  # ALCF warns that these four hang some applications; TRIBUTARY_ENVIRONMENTS can unset them.
  export NCCL_NET="AWS Libfabric" NCCL_NET_GDR_LEVEL=PHB NCCL_CROSS_NIC=1 NCCL_COLLNET_ENABLE=1
  export FI_CXI_DISABLE_HOST_REGISTER=1 FI_MR_CACHE_MONITOR=userfaultfd FI_CXI_DEFAULT_CQ_SIZE=131072
  local plugin=/soft/libraries/aws-ofi-nccl/v1.9.1-aws/lib:/soft/libraries/hwloc/lib
  export LD_LIBRARY_PATH=$plugin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

launch() {
  # GPU 3 is nearest the first cores. ALCF's wrapper gives the same map, but hides the peers that direct copies need.
  mpiexec -n "$1" --ppn "$((($1 + $2 - 1) / $2))" --depth=8 --cpu-bind depth \
    env CUDA_VISIBLE_DEVICES=3,2,1,0 "${@:3}"
}

nodes=$(sort -u "$PBS_NODEFILE" | wc -l)
run_steps "$PBS_JOBNAME-${PBS_JOBID%%.*}" "$nodes" "$((4 * nodes))" "$@"
