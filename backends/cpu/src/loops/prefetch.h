#pragma once

namespace retape::cpu_backend {

/// Cache lines that will be needed after a product. The product leaves the memory idle, so it
/// fetches them into the L2 cache as it goes, and moves `next` past those.
struct Prefetch {
  struct Line {
    const void* address;
  };

  const Line* next;
  const Line* end;
};

}  // namespace retape::cpu_backend
