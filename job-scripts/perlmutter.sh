#!/bin/bash
#SBATCH --job-name=tributary
#SBATCH --time=00:30:00
#SBATCH --nodes=1
#SBATCH --constraint=gpu
#SBATCH --qos=regular
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --gpus-per-node=4
#SBATCH --gpu-bind=none
#
# Perlmutter (NERSC), 4 A100 per node. This follows the site's documentation, and was not run there.
#   sbatch -A ACCOUNT_g -N 2 job-scripts/perlmutter.sh [DECK] [OPTION]...
# Build with craype-accel-nvidia80 loaded, or MPI is not GPU-aware.

# sbatch runs a copy of this file, so ask where the original is.
original=$(scontrol show job "${SLURM_JOB_ID:?submit this script with sbatch}" | sed -n 's/^ *Command=//p')
for scripts in "${TRIBUTARY_SCRIPTS:-}" "$(dirname "${original%%.sh *}")" "$(dirname "$0")" job-scripts .; do
  [[ -f $scripts/steps.sh ]] && break
done
# shellcheck source-path=SCRIPTDIR source=steps.sh
source "$scripts/steps.sh" || { echo "Set TRIBUTARY_SCRIPTS to Tributary's job-scripts folder." >&2; exit 2; }

configure() {
  if [[ $1 != nccl ]]; then
    export MPICH_GPU_SUPPORT_ENABLED=1 MPICH_OFI_NIC_POLICY=GPU
    return
  fi
  module load nccl
  export MPICH_GPU_SUPPORT_ENABLED=0 NCCL_NET_GDR_LEVEL=PHB NCCL_CROSS_NIC=1 NCCL_SOCKET_IFNAME=hsn
  export FI_CXI_DISABLE_HOST_REGISTER=1 FI_CXI_RDZV_GET_MIN=0 FI_CXI_SAFE_DEVMEM_COPY_THRESHOLD=16777216
  # The libfabric plugin must not be forced on one node.
  if (($2 > 1)); then export NCCL_NET="AWS Libfabric"; else unset NCCL_NET; fi
}

launch() {
  # GPUs are numbered against the order of the cores. Reversing them keeps all four visible, which peer copies need.
  srun --kill-on-bad-exit --ntasks="$1" --nodes="$2" --cpus-per-task=32 --cpu-bind=cores --gpus-per-node=4 --gpu-bind=none \
    env CUDA_VISIBLE_DEVICES=3,2,1,0 "${@:3}"
}

run_steps "$SLURM_JOB_NAME-$SLURM_JOB_ID" "$SLURM_JOB_NUM_NODES" "$((4 * SLURM_JOB_NUM_NODES))" "$@"
