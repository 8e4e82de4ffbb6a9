# SPDX-License-Identifier: Apache-2.0
#
# Installing, and packaging. See docs/install.md.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
SBINDIR ?= $(PREFIX)/sbin
LIBDIR ?= $(PREFIX)/lib
LIBEXECDIR ?= $(PREFIX)/libexec
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
MODULESLOADDIR ?= $(PREFIX)/lib/modules-load.d
TMPFILESDIR ?= $(PREFIX)/lib/tmpfiles.d
SYSCONFDIR ?= /etc
BOX_KERNEL ?= $(BOX)/vmlinuz

INSTALL_SETTINGS = $(foreach name,BUILD VERSION DESTDIR BINDIR SBINDIR LIBDIR LIBEXECDIR INCLUDEDIR \
	DATADIR UNITDIR UDEVDIR MODULESLOADDIR TMPFILESDIR SYSCONFDIR \
	BOX_KERNEL,$(name)='$(subst ','\'',$($(name)))')

DEB_PACKAGES = $(MANUAL_PACKAGES) build-essential debhelper dh-python pybuild-plugin-pyproject \
	python3-setuptools
# The last five are for what distributions' configurations ask for: BTF, and their compressors.
KERNEL_DEB_PACKAGES = $(KERNEL_PACKAGES) build-essential cpio debhelper kmod libssl-dev openssl rsync \
	pahole bzip2 lz4 lzop zstd

PACKAGES_FOR_installable = $(MANUAL_PACKAGES)
PACKAGES_FOR_install = $(MANUAL_PACKAGES)
PACKAGES_FOR_install-box = $(MANUAL_PACKAGES)
PACKAGES_FOR_uninstall = $(MANUAL_PACKAGES)
PACKAGES_FOR_deb = $(DEB_PACKAGES)
PACKAGES_FOR_box-deb = $(DEB_PACKAGES) $(KERNEL_PACKAGES) lz4
PACKAGES_FOR_kernel-deb = $(KERNEL_DEB_PACKAGES)
TEST_PACKAGES += $(DEB_PACKAGES) git lintian man-db python3-pip python3-wheel

.PHONY: installable install install-box uninstall deb box-deb kernel-deb

installable: $(BUILD)/bin/citadel $(BUILD)/bin/citadel-monitor $(BUILD)/bin/citadel-gateway \
	$(HELPERS)/citadel-isolate $(HELPERS)/citadel-enter $(HELPERS)/citadel-archive \
	$(HELPERS)/citadel-key client-lib manual

install: installable ## install the user space under DESTDIR and PREFIX (/usr/local)
	@$(INSTALL_SETTINGS) mk/install add

# It does not build the kernel: under sudo that would start afresh, in root's cache.
install-box: box-programs manual ## install what "make box" built under DESTDIR and PREFIX
	@$(INSTALL_SETTINGS) mk/install add-box

# The names of the manual's pages come from the build.
uninstall: manual ## remove what "make install" and "make install-box" put there; labels, the store and keys stay
	@$(INSTALL_SETTINGS) mk/install remove

BUILD_DEBS = CITADEL_CACHE='$(abspath $(CACHE))' GO='$(abspath $(GO))' mk/build-debs '$(BUILD)/deb'

# Building the gateway here first fills the cache, so that the package's build fetches nothing.
deb: deps $(BUILD)/bin/citadel-gateway ## build Debian packages of the user space into build/deb/
	@$(BUILD_DEBS)

box-deb: deps $(BUILD)/bin/citadel-gateway ## build those, and the package citadel-box with its kernel
	@image=$$(vm/build-kernel box) && $(BUILD_DEBS) "$$image"

kernel-deb: deps ## build a kernel package into build/deb/, from CONFIG=FILE or the running kernel's
	@vm/build-kernel-deb '$(BUILD)/deb' --config='$(CONFIG)'
