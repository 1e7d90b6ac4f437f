# The reference implementation, for `levtprobe verify` and the parity tests. levtprobe itself is not installed here.
#   micromamba create -y -p ./.fairseq -f environment-fairseq.yml
name: fairseq
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - fairseq=0.12.3
  - pytorch=*=cpu*
