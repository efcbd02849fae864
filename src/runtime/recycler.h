#pragma once

#include <array>
#include <bit>
#include <memory_resource>
#include <new>
#include <utility>

#include "base/buffer.h"

namespace polyrope {

/// A memory resource that keeps freed blocks, by powers of two, for the next request. libstdc++'s pool
/// resource would do, but it crashes where it should throw when memory runs out.
class Recycler : public std::pmr::memory_resource {
 public:
  Recycler() = default;
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;
  ~Recycler() override {
    for (Block* block : free_) {
      while (block != nullptr) ::operator delete(std::exchange(block, block->next), kAlignment);
    }
  }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};

  struct Block {
    Block* next;
  };

  static std::size_t size_class(std::size_t bytes) { return std::bit_width(bytes | (kCacheLine - 1)); }

  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    Block*& first = free_.at(size_class(bytes));
    if (first == nullptr) return ::operator new(std::size_t{1} << size_class(bytes), kAlignment);
    return std::exchange(first, first->next);
  }

  void do_deallocate(void* memory, std::size_t bytes, std::size_t /*alignment*/) override {
    Block*& first = free_[size_class(bytes)];
    first = new (memory) Block{first};
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::array<Block*, 64> free_{};
};

}  // namespace polyrope
