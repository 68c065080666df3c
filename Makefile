BUILD ?= build/release
CMAKE_FLAGS ?=
CCACHE = -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
NINJA = cmake --build $(BUILD) --parallel $(shell nproc)
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo env "PATH=$(PATH)" "HOME=$(HOME)")

.PHONY: build build-tests demo test bench package image-build image-push test-systemd clean

build:
	@tests/setup/install-packages build
	cmake -S . -B $(BUILD) -G Ninja $(CCACHE) -DBUILD_TESTING=OFF $(CMAKE_FLAGS)
	$(NINJA)

demo:
	@tests/setup/install-packages cluster
	@tests/setup/install-tools cluster
	@$(MAKE) --no-print-directory build
	$(AS_ROOT) env FEATURE_GATES= tests/testbed/cluster run tests/testbed/demo $(BUILD)

build-tests:
	@tests/setup/install-packages build test
	cmake -S . -B $(BUILD) -G Ninja $(CCACHE) -DBUILD_TESTING=ON $(CMAKE_FLAGS)
	$(NINJA)

test: build-tests
	tests/run $(BUILD)

bench: build-tests
	@tests/setup/install-packages cluster
	@tests/setup/install-tools cluster
	$(AS_ROOT) tests/bench/run $(BUILD) $(PEER)

package:
	packaging/debian/build

image-build:
	packaging/image/build

image-push:
	packaging/image/push

test-systemd: package
	$(AS_ROOT) tests/systemd/run

clean:
	rm -rf build
