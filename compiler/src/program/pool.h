#pragma once

#include <atomic>
#include <utility>

namespace retape::compiler {

/// Lends each thread an object of its own without a lock. It makes another only when all are in
/// use, so one thread always gets the same one.
template <class T>
class Pool {
  struct Item {
    T value;
    std::atomic<bool> is_lent = true;
    std::atomic<Item*> next = nullptr;
  };

 public:
  class Loan {
   public:
    explicit Loan(Item& item) : item_(item) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { item_.is_lent.store(false, std::memory_order_release); }

    T& operator*() const { return item_.value; }
    T* operator->() const { return &item_.value; }

   private:
    Item& item_;
  };

  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for (Item* item = first_; item;) delete std::exchange(item, item->next);
  }

  Loan lend() {
    std::atomic<Item*>* link = &first_;
    for (Item* item = *link; item; link = &item->next, item = *link) {
      if (!item->is_lent.exchange(true, std::memory_order_acquire)) return Loan(*item);
    }
    auto* made = new Item();
    for (Item* other = nullptr; !link->compare_exchange_strong(other, made); other = nullptr) {
      link = &other->next;
    }
    return Loan(*made);
  }

  /// Visits all objects, also those that other threads are using.
  void for_each(const auto& visit) const {
    for (const Item* item = first_; item; item = item->next) visit(item->value);
  }

 private:
  std::atomic<Item*> first_ = nullptr;
};

}  // namespace retape::compiler
