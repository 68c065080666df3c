#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <stop_token>
#include <vector>

namespace polydra::controller {

/// Calls `work` for each item, starting them in order, with up to `width` calls at once. Returns
/// when all have ended, and then throws if one has. Once asked to stop, it starts no more.
template <class Item, class Work>
void in_parallel(const std::vector<Item>& items, std::size_t width, const std::stop_token& stop,
                 const Work& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_items = [&] {
    for (auto index = next++; index < items.size() && !stop.stop_requested(); index = next++)
      work(items[index]);
  };
  std::vector<std::future<void>> threads;
  while (threads.size() + 1 < std::min(width, items.size())) {
    threads.push_back(std::async(std::launch::async, [&] {
      ::pthread_setname_np(::pthread_self(), "parallel");
      take_items();
    }));
  }
  take_items();
  for (auto& thread : threads) thread.get();
}

}  // namespace polydra::controller
