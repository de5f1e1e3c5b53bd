# Written by fus-gen, which overwrites any change.
#   make check [ARGS="-n 1000 --misaligned"]   compares the kernels with the CPU reference
#   make bench [ARGS="-n 1000000"]             times them beside a copy of the same size
#
# TARGET=cuda needs nvcc and a GPU. TARGET=emu runs the same kernels on the CPU; add SANITIZE=1
# for AddressSanitizer and UndefinedBehaviorSanitizer. TARGET=cpu has kernels of its own, so it
# needs a plan for cpu; CPUFLAGS names its instruction set. So has TARGET=opencl, which needs
# OpenCL's headers and library; FUS_OPENCL_DEVICE chooses its device, by number or part of a name.

TARGET = cuda
PLANNED_TARGETS = cuda emu
ARCH = sm_90
NVCC ?= nvcc
NVCCFLAGS ?= -O3 -lineinfo
CXXFLAGS ?= -O1
CPUFLAGS ?= -march=native
OPENCL_LIBS ?= -lOpenCL

KERNELS = ./project.cu
SUPPORT_HEADERS = fus_check.h fus_check_batch.h fus_check_buffer.h fus_check_evaluation.h fus_check_judge.h fus_check_run.h fus_cpu_host.h fus_cuda_host.h fus_device.cl fus_device.cuh fus_emu.h fus_hardware.cuh fus_host.h fus_machine.h fus_math.cl fus_math.h fus_numbers.h fus_opencl.h fus_opencl_host.h fus_opencl_machine.h fus_opencl_sort.h fus_operations.h fus_scatter.cuh fus_scatter_ops.h fus_simd.h fus_simd_block.h fus_simd_math.h fus_simd_memory.h fus_simd_scatter.h fus_simd_storage.h fus_sort.cl fus_sort.h fus_storage.h fus_stretch.h fus_types.h
HEADERS = ./project.h $(SUPPORT_HEADERS)
SORTED_TYPES =

COMPILE = $(CXX) -std=c++17 -fPIC -fno-strict-aliasing $(SANITIZERS) $(CXXFLAGS) -c

OUT = build/$(TARGET)
LINK = $(CXX) $(SANITIZERS) $(LDFLAGS)
SORT_SOURCE = fus_sort.cu
ifeq ($(SANITIZE),1)
  OUT = build/$(TARGET)-sanitized
  SANITIZERS = -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
endif

ifeq ($(TARGET),cuda)
  ifeq ($(SANITIZE),1)
    $(error SANITIZE=1 needs TARGET=emu or cpu; on a GPU, use compute-sanitizer)
  endif
  OUT = build/cuda-$(ARCH)
  COMPILE_HOST = $(NVCC) -std=c++17 -arch=$(ARCH) -Xcompiler -fPIC $(NVCCFLAGS) -c
  COMPILE_KERNELS = $(COMPILE_HOST)
  LINK = $(NVCC) -arch=$(ARCH) --no-device-link $(LDFLAGS)
else ifeq ($(TARGET),emu)
  COMPILE_HOST = $(COMPILE) -DFUS_EMU
  COMPILE_KERNELS = $(COMPILE_HOST) -x c++
  CHECK_FLAGS = -DFUS_EMU
  EMULATOR = $(OUT)/fus_emu.o
else ifeq ($(TARGET),cpu)
  COMPILE_HOST = $(COMPILE) -DFUS_CPU
  COMPILE_KERNELS = $(COMPILE) -O2 -ffp-contract=fast -fno-math-errno -Wno-psabi $(CPUFLAGS)
  CHECK_FLAGS = -DFUS_CPU
  SORT_SOURCE = fus_sort.cpp
else ifeq ($(TARGET),opencl)
  COMPILE_HOST = $(COMPILE) -DFUS_OPENCL
  CHECK_FLAGS = -DFUS_OPENCL
  LIBS = $(OPENCL_LIBS)
else
  $(error TARGET is cuda, emu, cpu or opencl, not "$(TARGET)")
endif

SORTS = $(SORTED_TYPES:%=$(OUT)/fus_sort_%.o)
ifeq ($(TARGET),opencl)
  # The host holds the text of its kernels and sorts, which the driver builds when they first run.
  PROGRAM = $(OUT)/host.o
  HEADERS += $(KERNELS)
else
  PROGRAM = $(OUT)/kernels.o $(OUT)/host.o $(SORTS) $(EMULATOR)
endif
REQUIRE_PLAN = $(if $(filter $(TARGET),$(PLANNED_TARGETS)),,$(error plan again with --target $(TARGET)))
CHECKER = $(OUT)/fus_check.o $(OUT)/fus_draw.o

.SUFFIXES:
.DELETE_ON_ERROR:
.PHONY: all check bench clean

all: $(OUT)/check

check: $(OUT)/check
	$(OUT)/check $(ARGS)

bench: $(OUT)/check
	$(OUT)/check --bench $(ARGS)

clean:
	rm -rf build/cuda-* build/emu build/emu-sanitized build/cpu build/cpu-sanitized build/opencl*

$(OUT)/check: $(PROGRAM) $(OUT)/check.o $(CHECKER) $(OUT)/fus_driver.o
	$(LINK) $^ $(LIBS) -lpthread -o $@

# The functions of the header, and the checker's draw, reference and compare.
$(OUT)/program.so: $(PROGRAM)
	$(LINK) -shared $^ $(LIBS) -lpthread -o $@

$(OUT)/reference.so: $(OUT)/reference.o $(CHECKER)
	$(CXX) $(SANITIZERS) $(LDFLAGS) -shared $^ -lpthread -o $@

$(OUT)/kernels.o: $(KERNELS) $(HEADERS) | $(OUT)
	$(REQUIRE_PLAN)
	$(COMPILE_KERNELS) $(KERNELS) -o $@

$(OUT)/host.o $(OUT)/fus_driver.o: $(OUT)/%.o: %.cpp $(HEADERS) | $(OUT)
	$(REQUIRE_PLAN)
	$(COMPILE_HOST) $< -o $@

$(OUT)/check.o: check.cpp $(HEADERS) | $(OUT)
	$(COMPILE) $(CHECK_FLAGS) $< -o $@

$(OUT)/reference.o: check.cpp $(HEADERS) | $(OUT)
	$(COMPILE) -DFUS_REFERENCE_ONLY $< -o $@

# These are the same for every program, and most of the time is spent in them.
$(OUT)/fus_emu.o $(CHECKER): $(OUT)/%.o: %.cpp $(SUPPORT_HEADERS) | $(OUT)
	$(COMPILE) $(if $(and $(SANITIZERS),$(filter $@,$(CHECKER))),-O0,-O2) $< -o $@

$(SORTS): $(OUT)/fus_sort_%.o: $(SORT_SOURCE) $(SUPPORT_HEADERS) | $(OUT)
	$(COMPILE_KERNELS) $(if $(EMULATOR),-O1) '-DFUS_SORT_KEY=$(KEY_$*)' $< -o $@

$(OUT):
	mkdir -p $@
