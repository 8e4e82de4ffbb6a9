# SPDX-License-Identifier: Apache-2.0
# The workload's profile. citadel_perf/peers.py defines @{CHECKOUT} ahead of it.

abi <kernel>,

profile workload flags=(attach_disconnected) {
  / r,
  /{usr,bin,sbin,lib,lib64}/** rmix,
  /{etc,proc,sys}/** r,
  "@{CHECKOUT}/**" rmix,
  /{dev,tmp}/** rw,
  /srv/data/{,**} rwkmix,

  network inet stream,
  network unix,
  signal,
}
