# make install, make uninstall   under DESTDIR and PREFIX
# make dist     a source archive         make deb   Debian packages, built from that archive
# make bundle   a relocatable archive for nodes that have no MPI, BLAS or hwloc
# make man      renew the man page, after a change to --help

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define HETLIN_VERSION "\(.*\)"/\1/p' src/record/*.h)
SOURCE_ARCHIVE := $(BUILD)/hetlin-$(VERSION).tar.gz
BUNDLE := $(BUILD)/hetlin-bundle.tar.gz

BUILD_SETTINGS := CC CPPFLAGS CFLAGS LDFLAGS CUDA CUDA_HOME NVCC NVCC_FLAGS GPU_CHIPS $(SEARCH_VARIABLES)
SETTINGS_GIVEN := $(findstring command,$(foreach name,$(BUILD_SETTINGS),$(origin $(name))))

.PHONY: install uninstall dist deb bundle man

# sudo drops the settings that a build was made with. So a bare make install takes a build as it is,
# unless a source has changed since.
install: $(if $(SETTINGS_GIVEN)$(filter-out install,$(MAKECMDGOALS)),all)
	@$(MAKE) --no-print-directory --question --old-file=$(BUILD)/flags $(BUILD)/hetlin $(wildcard $(GPU_PLUGIN)) || \
	    $(MAKE) --no-print-directory all
	packaging/install-files install $(call quoted,$(DESTDIR)) $(call quoted,$(PREFIX)) $(BUILD)

uninstall:
	packaging/install-files uninstall $(call quoted,$(DESTDIR)) $(call quoted,$(PREFIX)) $(BUILD)

dist:
	packaging/make-dist $(SOURCE_ARCHIVE)

deb: dist
	$(if $(WHY_NO_PLUGIN),,CUDA_HOME=$(CUDA_HOME) NVCC=$(NVCC_PATH) )packaging/make-deb $(SOURCE_ARCHIVE) \
	    $(if $(WHY_NO_PLUGIN),pkg.hetlin.nocuda)

bundle: all bench-gpu-programs
	packaging/make-bundle $(BUILD) $(BUNDLE)

# The page is kept with the sources, so that installing need not run the program.
man: $(BUILD)/hetlin
	help2man --no-info --include packaging/hetlin.h2m --output packaging/hetlin.1 $<
