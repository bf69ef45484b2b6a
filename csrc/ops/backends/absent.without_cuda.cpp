namespace myops {

class Backend;

const Backend* cuda_backend() {
  return nullptr;
}

}  // namespace myops
