// Lets the AVX-VNNI kernels run on a CPU that has only AVX2: their two instructions trap, and are done here.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace polyrope::testing {

class EmulatedAvxVnni {
 public:
  EmulatedAvxVnni() {
    struct sigaction action = {};
    action.sa_sigaction = emulate;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGILL, &action, &before_);
  }
  EmulatedAvxVnni(const EmulatedAvxVnni&) = delete;
  EmulatedAvxVnni& operator=(const EmulatedAvxVnni&) = delete;
  ~EmulatedAvxVnni() { sigaction(SIGILL, &before_, nullptr); }

 private:
  /// The dot product of one word of each operand.
  template <class A, class B>
  static std::uint32_t dot(const std::uint8_t* a_bytes, const std::uint8_t* b_bytes) {
    A a[4 / sizeof(A)];
    B b[4 / sizeof(B)];
    std::memcpy(a, a_bytes, 4);
    std::memcpy(b, b_bytes, 4);
    std::uint32_t sum = 0;
    for (std::size_t i = 0; i < std::size(a); ++i) sum += a[i] * b[i];
    return sum;
  }

  static void emulate(int /*signal*/, siginfo_t* info, [[maybe_unused]] void* context) {
    // VEX.256.66.0F38.W0 on three registers: 50 is vpdpbusd, and 52 is vpdpwssd.
    const auto* code = static_cast<const std::uint8_t*>(info->si_addr);
    if (code[0] != 0xC4 || (code[1] & 0x1F) != 2 || (code[2] & 0x87) != 5 || (code[3] & ~2) != 0x50 ||
        code[4] < 0xC0) {
      std::abort();
    }
#ifdef __x86_64__
    const int sum = (code[4] >> 3 & 7) | (~code[1] >> 4 & 8), a = ~code[2] >> 3 & 15,
              b = (code[4] & 7) | (~code[1] >> 2 & 8);
    mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
    // In the XSAVE area: the registers' lower halves, the marks of which parts to restore, and the upper
    // halves.
    constexpr int kLower = 160, kMarks = 512, kUpper = 576;
    auto* area = reinterpret_cast<std::uint8_t*>(machine.fpregs);
    for (int word = 0; word < 8; ++word) {
      const auto in = [&](std::ptrdiff_t index) {
        return area + (word < 4 ? kLower : kUpper) + 16 * index + 4 * (word % 4);
      };
      std::uint32_t total = 0;
      std::memcpy(&total, in(sum), 4);
      total += code[3] == 0x50 ? dot<std::uint8_t, std::int8_t>(in(a), in(b))
                               : dot<std::int16_t, std::int16_t>(in(a), in(b));
      std::memcpy(in(sum), &total, 4);
    }
    area[kMarks] |= 6;
    machine.gregs[REG_RIP] += 5;
#endif
  }

  struct sigaction before_ = {};
};

}  // namespace polyrope::testing
