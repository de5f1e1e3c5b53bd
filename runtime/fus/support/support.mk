# The runtime's own native code. toolchain.py sets the variables.

$(OUT)/gpu.so: gpu.cu
	$(NVCC) -std=c++17 -arch=$(ARCH) -Xcompiler -fPIC --no-device-link $(LDFLAGS) -shared $< -o $@

# Unoptimised: it only forwards a call, and XLA's header is slow to compile.
$(OUT)/xla.so: xla.cpp
	$(CXX) -std=c++17 -fPIC -w $(CXXFLAGS) -shared $< -o $@

$(OUT)/opencl.so: opencl.cpp
	$(CXX) -std=c++17 -fPIC $(LDFLAGS) -shared $< $(OPENCL_LIBS) -o $@
