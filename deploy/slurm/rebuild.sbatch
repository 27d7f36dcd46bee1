#!/bin/sh
# A rebuild on one node, which is enough for the plateau. From the checkout, with altgrid on the
# PATH:
#
#   sbatch deploy/slurm/rebuild.sbatch RUN.toml OUT
#
# For several nodes, add cluster.toml's section to the run file. This job then holds only the
# scheduler, and needs one CPU. If time runs out, submit it again: it resumes.
#SBATCH --job-name=altgrid
#SBATCH --cpus-per-task=2
#SBATCH --mem=6G
#SBATCH --time=01:00:00
#SBATCH --output=altgrid-%j.log

exec pipelines/rebuild.sh "$@"
