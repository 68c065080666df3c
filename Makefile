BUILD ?= build/release
CMAKE_FLAGS ?=
CCACHE = -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
NINJA = cmake --build $(BUILD) --parallel $(shell nproc)
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo env "PATH=$(PATH)" "HOME=$(HOME)" \
  "XDG_CACHE_HOME=$(XDG_CACHE_HOME)" "POLYDRA_TOOLS=$(POLYDRA_TOOLS)")

.PHONY: build build-tests cluster-tools demo check test bench package image-build image-push chart-push test-systemd test-demo test-frameworks clean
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

test-systemd: package
	$(AS_ROOT) tests/e2e/systemd/run

test-demo: build-tests
	$(AS_ROOT) tests/e2e/demo/run $(BUILD)

test-frameworks: build-tests
	$(AS_ROOT) tests/e2e/frameworks/run $(BUILD)

clean:
	rm -rf build
