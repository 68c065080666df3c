BUILD ?= build/release
CMAKE_FLAGS ?=
CCACHE = -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
NINJA = cmake --build $(BUILD) --parallel $(shell nproc)
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo env "PATH=$(PATH)" "HOME=$(HOME)" \
  "XDG_CACHE_HOME=$(XDG_CACHE_HOME)" "POLYDRA_TOOLS=$(POLYDRA_TOOLS)" \
  $(foreach name,$(RELEASE_VARIABLES),"$(name)=$($(name))"))
RELEASE_VARIABLES = RELEASE_DIR REGISTRY DOWNLOAD_URL SOURCE_URL DEBFULLNAME DEBEMAIL

.PHONY: build build-tests cluster-tools demo check test bench package image-build image-push chart-push \
  release release-push release-sign test-systemd test-demo test-frameworks test-debian-13 test-arm64 test-release clean
# Two runs of apt cannot overlap, and Ninja uses every core by itself.
.NOTPARALLEL:

build:
	@tests/setup/install-packages build
	cmake -S . -B $(BUILD) -G Ninja $(CCACHE) -DBUILD_TESTING=OFF $(CMAKE_FLAGS)
	$(NINJA)

cluster-tools:
	@tests/setup/install-packages cluster
	@tests/setup/install-tools cluster

demo: cluster-tools build
	$(AS_ROOT) env FEATURE_GATES= tests/testbed/cluster run tests/testbed/demo $(BUILD)

build-tests:
	@tests/setup/install-packages build test
	cmake -S . -B $(BUILD) -G Ninja $(CCACHE) -DBUILD_TESTING=ON $(CMAKE_FLAGS)
	$(NINJA)

check: build-tests
	tests/run $(BUILD) unit

test: build-tests
	tests/run $(BUILD)

bench: build-tests cluster-tools
	$(AS_ROOT) tests/bench/run $(BUILD) $(PEER) $(BENCH_FLAGS)

package:
	packaging/debian/build

image-build:
	packaging/image/build

image-push:
	packaging/image/push

chart-push:
	packaging/helm/push

release:
	@tests/setup/install-tools chart
	$(AS_ROOT) packaging/release/build

release-push:
	packaging/release/push $(SKOPEO_FLAGS)

release-sign:
	packaging/release/sign $(COSIGN_FLAGS)

test-systemd: package
	$(AS_ROOT) tests/e2e/systemd/run

test-demo: build-tests
	$(AS_ROOT) tests/e2e/demo/run $(BUILD)

test-frameworks: build-tests
	$(AS_ROOT) tests/e2e/frameworks/run $(BUILD)

test-debian-13:
	$(AS_ROOT) packaging/chroot trixie $(shell dpkg --print-architecture) tests/e2e/debian-13

test-arm64:
	$(AS_ROOT) packaging/chroot bookworm arm64 tests/e2e/arm64/run

test-release: cluster-tools
	@tests/setup/install-tools chart release
	$(AS_ROOT) tests/e2e/release/run

clean:
	rm -rf build
