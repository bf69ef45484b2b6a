#include "override/processor.h"

#include <ATen/Context.h>
#include <ATen/cpu/Utils.h>
#include <torch/library.h>

// What MKL itself asks before it picks a kernel. Null in a torch without MKL.
extern "C" __attribute__((weak, visibility("default"))) int mkl_serv_intel_cpu_true();

namespace myops {
namespace {

// Kernels read their CpuInfo, and routes keep a reference to this.
constinit Processor current{};

void adopt(const Processor& processor) {
  cpu::this_cpu = current = processor;
}

std::string requested_instruction_set() {
  const char* name = std::getenv("MYOPS_CPU_CAPABILITY");
  return name ? name : "";
}

Processor detect() {
  const auto known = at::cpu::get_cpu_capabilities();
#if defined(__x86_64__)
  __builtin_cpu_init();  // for the maker, which torch does not name
  std::vector<std::string> names{"sse2", __builtin_cpu_is("amd")     ? "amd"
                                         : __builtin_cpu_is("intel") ? "intel"
                                                                     : ""};
#else
  std::vector<std::string> names{"neon"};
#endif
  for (const auto& [name, value] : known) {
    if (value.isBool() && value.toBool()) names.push_back(name);
  }
  if (at::hasMKL()) names.push_back("mkl");
  if (mkl_serv_intel_cpu_true && mkl_serv_intel_cpu_true()) names.push_back("mkl_tuned");
  if (std::ranges::count(processor_with(names).instruction_sets(), requested_instruction_set()))
    names.push_back("myops:" + requested_instruction_set());
  const auto size = [&](const char* name) {
    return known.contains(name) ? known.at(name).toInt() : 0;
  };
  Processor processor = processor_with(names, size("l1d_cache_size"), size("l2_cache_size"));
  const char* byte_dot = std::getenv("MYOPS_BYTE_DOT");
  if (byte_dot && std::string_view(byte_dot) == "0") processor.enabled &= ~cpu::kByteDot;
  return processor;
}

// An error while the library loads would end the process, so Python asks for this on import.
std::string instruction_set() {
  const std::vector<std::string> sets = detect().instruction_sets();
  const std::string requested = requested_instruction_set();
  TORCH_CHECK(requested.empty() || std::ranges::count(sets, requested),
              "myops: MYOPS_CPU_CAPABILITY is '", requested, "', but this processor can run only ",
              c10::Join(", ", sets));
  return current.instruction_set();
}

// For tests. Without features, the real processor comes back.
void pretend(const std::optional<std::vector<std::string>>& features, int64_t l1_bytes,
             int64_t l2_bytes) {
  const Processor real = detect(),
                  wanted = features ? processor_with(*features, l1_bytes, l2_bytes) : real;
  TORCH_CHECK_VALUE(real.has(wanted.enabled & ~(cpu::kAmd | cpu::kIntel)) &&
                        !cpu::CpuInfo{wanted.enabled}.instruction_sets().empty(),
                    "myops: this processor cannot run the instructions of that one");
  adopt(wanted);
}

}  // namespace

Processor processor_with(const std::vector<std::string>& features, int64_t l1_bytes,
                         int64_t l2_bytes) {
  return {cpu::describe_cpu(features, l1_bytes, l2_bytes), std::ranges::count(features, "mkl") > 0,
          std::ranges::count(features, "mkl_tuned") > 0};
}

const Processor& this_processor() {
  return current;
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  adopt(detect());
  library.def("cpu_capability() -> str", instruction_set);
  library.def("supported_cpu_capabilities() -> str[]", [] { return current.instruction_sets(); });
  library.def("cache_bytes() -> int[]",
              [] { return std::vector<int64_t>{current.l1_bytes, current.l2_bytes}; });
  library.def("pretend_processor(str[]? features, int l1_bytes=0, int l2_bytes=0) -> ()", pretend);
}

}  // namespace myops
