// With LD_PRELOAD, makes a program take an AVX-512 processor for one that has only AVX2. Flags hold
// some libraries to AVX2, but JAX's matrix products ask the processor itself. Linux can trap that
// question on most Intel processors, and this answers it.

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

namespace {

constexpr unsigned kFeatures = 7;
// The bits of AVX-512, AVX10 and AMX.
constexpr unsigned kInEbx = 0xDC230000;
constexpr unsigned kInEcx = 0x00005842;
constexpr unsigned kInEdx = 0x03C0010C;

bool allow_cpuid(bool allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed ? 1 : 0) == 0;
}

void answer(int number, siginfo_t* info, void* context) {
  auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* const instruction = reinterpret_cast<const void*>(registers[REG_RIP]);
  if (info->si_code != SI_KERNEL || std::memcmp(instruction, "\x0F\xA2", 2) != 0) {
    std::signal(number, SIG_DFL);  // The fault then recurs, and ends the program.
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto part = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  allow_cpuid(true);
  __cpuid_count(leaf, part, a, b, c, d);
  allow_cpuid(false);
  if (leaf == kFeatures && part == 0) {
    b &= ~kInEbx;
    c &= ~kInEcx;
    d &= ~kInEdx;
  } else if (leaf == kFeatures) {
    a = d = 0;
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

[[gnu::constructor]] void start() {
  struct sigaction action{};
  action.sa_sigaction = answer;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) == 0 && allow_cpuid(false)) return;
  std::perror("cannot trap CPUID");
  _exit(1);
}

}  // namespace
