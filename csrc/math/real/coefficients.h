// Written by tools/fit_coefficients.py, which defines each array. Lowest power first.
// clang-format off
#pragma once

namespace myops {

template <class T>
struct Fit;

template <>
struct Fit<float> {
  static constexpr float kLn2[] = {0x1.62e43p-1f, -0x1.05c61p-29f};
  static constexpr float kLog2OfE[] = {0x1.715476p+0f, 0x1.4ae0cp-26f};
  static constexpr float kLog10OfE[] = {0x1.bcb7b2p-2f, -0x1.5b235ep-27f};
  static constexpr float kLog10Of2[] = {0x1.344136p-2f, -0x1.ec10cp-27f};
  static constexpr float kHalfPi[] = {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};
  // error 2^-28.0
  static constexpr float kExp[] = {0x1.fffff8p-2f, 0x1.55548ep-3f, 0x1.555b9ap-5f, 0x1.123bfp-7f, 0x1.684fe4p-10f};
  // error 2^-30.0
  static constexpr float kExpm1[] = {0x1.555554p-3f, 0x1.5554fp-5f, 0x1.111308p-7f, 0x1.6d4388p-10f, 0x1.9e0812p-13f};
  // error 2^-34.1
  static constexpr float kSinh[] = {0x1.555556p-3f, 0x1.110fep-7f, 0x1.a293aep-13f};
  // error 2^-32.2
  static constexpr float kCosh[] = {0x1p-1f, 0x1.5554e4p-5f, 0x1.6d5168p-10f};
  // error 2^-30.2
  static constexpr float kAtanh[] = {0x1.55557ap-2f, 0x1.995ecap-3f, 0x1.31e2cep-3f};
  // error 2^-27.6
  static constexpr float kSin[] = {-0x1.555542p-3f, 0x1.11061ep-7f, -0x1.98e984p-13f};
  // error 2^-32.6
  static constexpr float kCos[] = {0x1.555548p-5f, -0x1.6c0b04p-10f, 0x1.99989cp-16f};
  // error 2^-30.5
  static constexpr float kTan[] = {0x1.55556ap-2f, 0x1.10f9eep-3f, 0x1.c8db1p-5f};
  // error 2^-27.6
  static constexpr float kAsin[] = {0x1.5555c8p-3f, 0x1.330246p-4f, 0x1.747212p-5f, 0x1.8caecep-6f, 0x1.58f46p-5f};
  // error 2^-29.2
  static constexpr float kAtan[] = {-0x1.555534p-2f, 0x1.998006p-3f, -0x1.2175c6p-3f, 0x1.789fc8p-4f};
  // error 2^-32.4
  static constexpr float kExpOfEighth[] = {0x1p+0f, 0x1p-1f, 0x1.555c86p-3f, 0x1.555a44p-5f};
  // error 2^-29.2
  static constexpr float kExpOfSixteenth[] = {0x1p+0f, 0x1.000224p-1f, 0x1.555722p-3f};
  // error 2^-27.7
  static constexpr float kLogNear1[] = {0x1p+0f, -0x1.b99006p-29f, -0x1.ffffecp-2f, 0x1.5558ecp-2f, -0x1.007c0ep-2f, 0x1.8c3378p-3f};
  // error 2^-27.7
  static constexpr float kLog2Near1[] = {0x1.715476p+0f, 0x1.f67eeep-27f, -0x1.715468p-1f, 0x1.ec75cep-2f, -0x1.7206fap-2f, 0x1.1dc58p-2f};
  // error 2^-27.7
  static constexpr float kLog10Near1[] = {0x1.bcb7b2p-2f, -0x1.8b1488p-27f, -0x1.bcb7ap-3f, 0x1.287d96p-3f, -0x1.bd8eeep-4f, 0x1.581bf6p-4f};
  static constexpr float kNormalStep = 0.1875;
  static constexpr float kNormalOfSteps[32][7] = {
      {0x1p-1f, -0x1.988454p-2f, 0x1.39f824p-26f, 0x1.105c7cp-4f, -0x1.bd626cp-18f, -0x1.513e92p-7f, 0x1.1a2074p-11f},
      {0x1.b3d97cp-2f, -0x1.91661p-2f, 0x1.2cf464p-5f, 0x1.0231ap-4f, -0x1.a7d3f2p-8f, -0x1.2bf886p-7f, -0x1.57d066p-3f},
      {0x1.6a527ap-2f, -0x1.7cc794p-2f, 0x1.1d879ap-4f, 0x1.b444d4p-5f, -0x1.bc734p-7f, -0x1.9eced8p-8f, -0x1.8fe43p-3f},
      {0x1.25c5e4p-2f, -0x1.5cbdcp-2f, 0x1.88522p-4f, 0x1.3dd8bcp-5f, -0x1.5313ep-6f, -0x1.a97046p-9f, -0x1.677e1ep-5f},
      {0x1.d022p-3f, -0x1.345d5ep-2f, 0x1.ce8e6ap-4f, 0x1.67ac08p-6f, -0x1.8015d8p-6f, 0x1.2cff26p-11f, 0x1.22e094p-5f},
      {0x1.64dd8ep-3f, -0x1.073e62p-2f, 0x1.ed9992p-4f, 0x1.5410a8p-8f, -0x1.6d476cp-6f, 0x1.9dc712p-9f, 0x1.11a44cp-4f},
      {0x1.0ad7dap-3f, -0x1.b1ec62p-3f, 0x1.e82a5cp-4f, -0x1.335cc6p-7f, -0x1.1bbbaap-6f, 0x1.59aad6p-8f, 0x1.dd197cp-8f},
      {0x1.83cab6p-4f, -0x1.594762p-3f, 0x1.c52e92p-4f, -0x1.4cb2bcp-6f, -0x1.881d1p-7f, 0x1.9433cap-8f, 0x1.985a88p-7f},
      {0x1.11a46ep-4f, -0x1.094086p-3f, 0x1.8ddf2ap-4f, -0x1.ba0f8cp-6f, -0x1.7724f4p-8f, 0x1.77c8fp-8f, -0x1.790ac2p-6f},
      {0x1.76d04ep-5f, -0x1.8977c8p-4f, 0x1.4bfdbp-4f, -0x1.e4ae12p-6f, -0x1.303ecap-10f, 0x1.3f21fp-8f, 0x1.d98b9p-8f},
      {0x1.f20394p-6f, -0x1.19bfa4p-4f, 0x1.08247cp-4f, -0x1.d8802ep-6f, 0x1.53bd8ep-9f, 0x1.a4f53cp-9f, 0x1.4f6f7ep-7f},
      {0x1.40cccep-6f, -0x1.858fbcp-5f, 0x1.91bb56p-5f, -0x1.a68b06p-6f, 0x1.5635f2p-8f, 0x1.da8adep-10f, -0x1.f447d8p-8f},
      {0x1.90925p-7f, -0x1.0402ep-5f, 0x1.24827ap-5f, -0x1.6018c4p-6f, 0x1.9785f4p-8f, 0x1.dd7dbep-12f, -0x1.97b3cep-8f},
      {0x1.e49cecp-8f, -0x1.4f18bcp-6f, 0x1.9865e6p-6f, -0x1.13f87ep-6f, 0x1.913f64p-8f, -0x1.ec6724p-12f, -0x1.75038cp-10f},
      {0x1.1bee6cp-8f, -0x1.a0f22cp-7f, 0x1.119ef4p-6f, -0x1.99586p-7f, 0x1.62c02p-8f, -0x1.fb069ep-11f, -0x1.9c448ap-13f},
      {0x1.42297ap-9f, -0x1.f4dda6p-8f, 0x1.602c22p-7f, -0x1.206c1p-7f, 0x1.1fb35ap-8f, -0x1.2db2dap-10f, 0x1.d50ed8p-12f},
      {0x1.61de2p-10f, -0x1.227214p-8f, 0x1.b3aac4p-8f, -0x1.8342cep-8f, 0x1.b448b4p-9f, -0x1.2230c4p-10f, -0x1.91df3cp-13f},
      {0x1.7832e6p-11f, -0x1.4536f4p-9f, 0x1.032784p-8f, -0x1.f07f4ep-9f, 0x1.35baa2p-9f, -0x1.ec65ep-11f, -0x1.554672p-15f},
      {0x1.8301bep-12f, -0x1.5f90f6p-10f, 0x1.28a26ap-9f, -0x1.306b18p-9f, 0x1.9ea89ep-10f, -0x1.78abf2p-11f, 0x1.e78d74p-13f},
      {0x1.812f0ep-13f, -0x1.6eec8cp-11f, 0x1.46cacep-10f, -0x1.657ce4p-10f, 0x1.07ceep-10f, -0x1.0d057ep-11f, 0x1.9fdbf8p-13f},
      {0x1.72d956p-14f, -0x1.71b92ep-12f, 0x1.5a9db8p-11f, -0x1.9275fep-11f, 0x1.3f7314p-11f, -0x1.669cep-12f, 0x1.2a7856p-13f},
      {0x1.595676p-15f, -0x1.67aca4p-13f, 0x1.620dd4p-12f, -0x1.b2b944p-12f, 0x1.7107f4p-12f, -0x1.c330c2p-13f, 0x1.6d8b9ep-14f},
      {0x1.36feaep-16f, -0x1.51cfa6p-14f, 0x1.5c5e7ap-13f, -0x1.c2da4ep-13f, 0x1.969748p-13f, -0x1.0ca54ep-13f, 0x1.293a3cp-14f},
      {0x1.0ed0e2p-17f, -0x1.3250fep-15f, 0x1.4a3f38p-14f, -0x1.c133eap-14f, 0x1.ad5c02p-14f, -0x1.2f961cp-14f, 0x1.32eaa6p-15f},
      {0x1.c80728p-19f, -0x1.0c29a6p-16f, 0x1.2daf08p-15f, -0x1.ae2c14p-15f, 0x1.b183eap-15f, -0x1.4704bp-15f, 0x1.88eb7p-16f},
      {0x1.733238p-20f, -0x1.c54d7ep-18f, 0x1.099b7ep-16f, -0x1.8c1daap-16f, 0x1.a3dc92p-16f, -0x1.4fd936p-16f, 0x1.a4a562p-17f},
      {0x1.24149ap-21f, -0x1.71e57ap-19f, 0x1.c2cf96p-18f, -0x1.5edd1ep-17f, 0x1.8617dap-17f, -0x1.496a5p-17f, 0x1.a867bep-18f},
      {0x1.bc4ed8p-23f, -0x1.2368d6p-20f, 0x1.70d0cep-19f, -0x1.2b0978p-18f, 0x1.5bb08cp-18f, -0x1.351a54p-18f, 0x1.b16bcp-19f},
      {0x1.46a16cp-24f, -0x1.bb4a9p-22f, 0x1.22e912p-20f, -0x1.ea9b4ap-20f, 0x1.29ab94p-19f, -0x1.159a6p-19f, 0x1.9b079ep-20f},
      {0x1.d02498p-26f, -0x1.4584e4p-23f, 0x1.ba8096p-22f, -0x1.83706cp-21f, 0x1.e9d912p-21f, -0x1.de0e32p-21f, 0x1.6b9086p-21f},
      {0x1.3eb346p-27f, -0x1.cd8eaap-25f, 0x1.44880cp-23f, -0x1.269eb6p-22f, 0x1.8366e4p-22f, -0x1.8aa18ap-22f, 0x1.3444dcp-22f},
      {0x1.a6f212p-29f, -0x1.3beb6cp-26f, 0x1.cb1202p-25f, -0x1.af89ap-24f, 0x1.267324p-23f, -0x1.38a51ep-23f, 0x1.040832p-23f},
  };
  static constexpr float kShortErf[8][10] = {
      {0, 0, 0x1.06eba8p-3f, 0x1.d03fbcp-24f, -0x1.812836p-2f, 0x1.c11936p-15f, 0x1.cc6a22p-4f, 0x1.072bdep-9f, -0x1.0881dep-5f, 0x1.06f0bp-7f},
      {0x1.c2a6eap-2f, 0x1.dd8004p-2f, 0x1.dc0136p-1f, -0x1.a2f83ap-2f, -0x1.84d8e2p-3f, 0x1.6ca76ap-3f, 0x1.edda4ep-6f, 0x1.8f26ap-11f, -0x1.491588p-1f, -0x1.ea3376p+2f},
      {0x1.3e4e7ap-1f, 0x1.3dcdcp-1f, 0x1.8886eap-1f, -0x1.e80feap-2f, -0x1.db4334p-5f, 0x1.6a4e98p-3f, -0x1.a8b5b4p-6f, -0x1.58b3a2p-5f, -0x1.1b26eep-7f, 0x1.e49faap-6f},
      {0x1.c0abc6p-1f, 0x1.91cc52p-1f, 0x1.0c0db4p-1f, -0x1.d5cbdap-2f, 0x1.7f0ca4p-4f, 0x1.ca9d64p-4f, -0x1.167a2p-4f, -0x1.797ec8p-7f, 0x1.5471bep-5f, 0x1.7eab18p-5f},
      {0x1.40082ep+0f, 0x1.d88a3cp-1f, 0x1.e43e8p-3f, -0x1.2eaeccp-2f, 0x1.571b2p-3f, -0x1.959778p-8f, -0x1.82491ep-5f, 0x1.5d0466p-6f, 0x1.d80bbp-9f, -0x1.7003a4p-8f},
      {0x1.bfe776p+0f, 0x1.f92a7p-1f, 0x1.b0e65p-5f, -0x1.7ab4c6p-4f, 0x1.71946ap-4f, -0x1.8a2822p-5f, 0x1.b07344p-8f, 0x1.2679fcp-7f, -0x1.852a58p-8f, 0x1.490de8p-11f},
      {0x1.3b9f6p+1f, 0x1.ffc004p-1f, 0x1.525d04p-9f, -0x1.a1281ap-8f, 0x1.3aa142p-7f, -0x1.3e8a88p-7f, 0x1.b900f4p-8f, -0x1.7be348p-9f, 0x1.4dbc02p-12f, 0x1.47ff86p-12f},
      {0x1.c0abc6p+1f, 0x1.ffffe8p-1f, 0x1.5d2498p-18f, -0x1.320a9ep-16f, 0x1.58049cp-15f, -0x1.13793ap-14f, 0x1.478ab2p-14f, -0x1.39ba8p-14f, 0x1.120f28p-14f, -0x1.358384p-15f},
  };
  static constexpr float kLongErf[32][8] = {
      {0, 0, 0x1.06eba8p-3f, -0x1.1475b8p-20f, -0x1.81193cp-2f, -0x1.d1cf44p-11f, 0x1.e88c4ap-4f, -0x1.5d889ep-6f},
      {0x1.2fe982p-2f, 0x1.4d1eb2p-2f, 0x1.088258p+0f, -0x1.3a0388p-2f, -0x1.22b2b4p-2f, 0x1.26a3bap-3f, 0x1.fbc3acp-2f, 0x1.f65504p-1f},
      {0x1.4ebef2p-2f, 0x1.6caf9ep-2f, 0x1.03968ap+0f, -0x1.537044p-2f, -0x1.109ee8p-2f, 0x1.5ca25cp-3f, 0x1.947bfap+0f, -0x1.ee5b6ap+5f},
      {0x1.70b6p-2f, 0x1.8ebe72p-2f, 0x1.fb7ad6p-1f, -0x1.6d74cep-2f, -0x1.f4b104p-3f, 0x1.5cfbcap-3f, -0x1.635d42p-1f, -0x1.9b21d2p+4f},
      {0x1.90020cp-2f, 0x1.ad6a92p-2f, 0x1.eff7fep-1f, -0x1.837bbep-2f, -0x1.cb24f8p-3f, 0x1.5d8f86p-3f, -0x1.b78e8p-2f, -0x1.1d65dcp+1f},
      {0x1.b00a3ap-2f, 0x1.cc0f2cp-2f, 0x1.e38576p-1f, -0x1.980242p-2f, -0x1.9f42e8p-3f, 0x1.66d88ap-3f, 0x1.4e81b2p-3f, 0x1.084b9ap+0f},
      {0x1.ce5084p-2f, 0x1.e849bcp-2f, 0x1.d7321cp-1f, -0x1.a97892p-2f, -0x1.750ed4p-3f, 0x1.94e558p-3f, 0x1.9428e6p+0f, -0x1.1f4a0ap+6f},
      {0x1.eecf4ep-2f, 0x1.02e132p-1f, 0x1.c96cbcp-1f, -0x1.ba112cp-2f, -0x1.4547c8p-3f, 0x1.7c68b8p-3f, 0x1.4c391ap-2f, -0x1.9fb576p+3f},
      {0x1.0ea252p-1f, 0x1.172baep-1f, 0x1.b4e6c8p-1f, -0x1.cde05ap-2f, -0x1.00deecp-3f, 0x1.752d26p-3f, -0x1.e89a98p-5f, 0x1.31c948p+0f},
      {0x1.308902p-1f, 0x1.3311e6p-1f, 0x1.95953cp-1f, -0x1.e27a54p-2f, -0x1.3c0a0ap-4f, 0x1.7226dep-3f, -0x1.0aecc4p-4f, -0x1.54f1a4p-1f},
      {0x1.51558p-1f, 0x1.4c0d84p-1f, 0x1.7648dap-1f, -0x1.ed32cap-2f, -0x1.07dfb4p-5f, 0x1.5aa936p-3f, 0x1.458006p-5f, 0x1.b02748p+0f},
      {0x1.6f18ecp-1f, 0x1.60f998p-1f, 0x1.5983ep-1f, -0x1.ef75a2p-2f, 0x1.a3a488p-8f, 0x1.438ac6p-3f, -0x1.ab7214p-4f, 0x1.d7784cp-1f},
      {0x1.8e960cp-1f, 0x1.754a2p-1f, 0x1.3b2782p-1f, -0x1.eab008p-2f, 0x1.655122p-5f, 0x1.206ef6p-3f, -0x1.23c59ep-3f, 0x1.d79c26p+0f},
      {0x1.b01268p-1f, 0x1.88dbfep-1f, 0x1.1b6d66p-1f, -0x1.de5dp-2f, 0x1.40d9bep-4f, 0x1.f7044cp-4f, -0x1.7f2826p-4f, -0x1.d19294p-4f},
      {0x1.d01268p-1f, 0x1.99a664p-1f, 0x1.fc1dc8p-2f, -0x1.cc8d42p-2f, 0x1.b3c1cap-4f, 0x1.a0b00ap-4f, -0x1.4ef79ep-4f, -0x1.86c162p-6f},
      {0x1.ef76fep-1f, 0x1.a85ffap-1f, 0x1.c4f582p-2f, -0x1.b654a4p-2f, 0x1.078bdap-3f, 0x1.4a5658p-4f, -0x1.add54ap-5f, -0x1.aa4c64p-3f},
      {0x1.112884p+0f, 0x1.bcc66cp-1f, 0x1.7213ep-2f, -0x1.8ae1c6p-2f, 0x1.3b1678p-3f, 0x1.7ce51cp-5f, -0x1.114afcp-4f, 0x1.8b8018p-9f},
      {0x1.307078p+0f, 0x1.d095ep-1f, 0x1.18e7dcp-2f, -0x1.4e0ebep-2f, 0x1.566a74p-3f, 0x1.3178bep-7f, -0x1.bd1424p-5f, 0x1.48c05ap-6f},
      {0x1.50e2fcp+0f, 0x1.dfe0fcp-1f, 0x1.98f844p-3f, -0x1.0d183ap-2f, 0x1.4fd4b8p-3f, -0x1.4cec14p-6f, -0x1.382ed8p-5f, 0x1.af543ep-6f},
      {0x1.702af2p+0f, 0x1.ea8374p-1f, 0x1.241aacp-3f, -0x1.a4175ap-3f, 0x1.31692p-3f, -0x1.3e3c46p-5f, -0x1.7a6c36p-6f, 0x1.3a05d2p-6f},
      {0x1.90020cp+0f, 0x1.f21d06p-1f, 0x1.923cfep-4f, -0x1.3a4142p-3f, 0x1.044fc2p-3f, -0x1.8a7a52p-5f, -0x1.f7f1e6p-8f, 0x1.10c3f4p-6f},
      {0x1.aff1bp+0f, 0x1.f7488ep-1f, 0x1.0c2c12p-4f, -0x1.c47b62p-4f, 0x1.a399p-4f, -0x1.964d6cp-5f, 0x1.1d5f86p-9f, 0x1.7fd7b2p-7f},
      {0x1.d103b4p+0f, 0x1.fac6a6p-1f, 0x1.55181cp-5f, -0x1.35caep-4f, 0x1.3e4e5p-4f, -0x1.739504p-5f, 0x1.351a98p-7f, 0x1.1c0da6p-8f},
      {0x1.ef5646p+0f, 0x1.fcd1c8p-1f, 0x1.b57388p-6f, -0x1.a736e8p-5f, 0x1.d9032cp-5f, -0x1.3c8bc6p-5f, 0x1.9c126ep-7f, 0x1.161718p-9f},
      {0x1.10b1e8p+1f, 0x1.feacdp-1f, 0x1.8b25f4p-7f, -0x1.a4eaeap-6f, 0x1.09fc6p-5f, -0x1.aa609ep-6f, 0x1.95e148p-7f, -0x1.d3f128p-10f},
      {0x1.30d2ap+1f, 0x1.ff9cb4p-1f, 0x1.fd532cp-9f, -0x1.2f3ae8p-7f, 0x1.b6f834p-7f, -0x1.a59d14p-7f, 0x1.0e06a8p-7f, -0x1.95c4e4p-9f},
      {0x1.4f9bccp+1f, 0x1.ffe49ep-1f, 0x1.31c69p-10f, -0x1.90dcep-9f, 0x1.44db38p-8f, -0x1.671826p-8f, 0x1.18505cp-8f, -0x1.268d8ap-9f},
      {0x1.6ff1bp+1f, 0x1.fff9b6p-1f, 0x1.311784p-12f, -0x1.b680aap-11f, 0x1.8ab6dp-10f, -0x1.ee452ep-10f, 0x1.c5af62p-10f, -0x1.2c0298p-10f},
      {0x1.911828p+1f, 0x1.fffec6p-1f, 0x1.017754p-14f, -0x1.93649ap-13f, 0x1.8fd6cep-12f, -0x1.17827p-11f, 0x1.261656p-11f, -0x1.dbb7acp-12f},
      {0x1.af18ecp+1f, 0x1.ffffcp-1f, 0x1.c0b75cp-17f, -0x1.79cf5p-15f, 0x1.955d66p-14f, -0x1.360a02p-13f, 0x1.6a84f2p-13f, -0x1.37f4f6p-13f},
      {0x1.cfd50ep+1f, 0x1.fffff6p-1f, 0x1.2c41aap-19f, -0x1.1001e2p-17f, 0x1.3bee9p-16f, -0x1.07a31ap-15f, 0x1.560d4cp-15f, -0x1.5111d8p-15f},
      {0x1.ea8f66p+1f, 0x1.fffffep-1f, 0x1.fa4c68p-22f, -0x1.e51588p-20f, 0x1.2b68p-18f, -0x1.0b6be8p-17f, 0x1.68eedp-17f, -0x1.330118p-17f},
  };
  static constexpr float kLongTanh[32][8] = {
      {0, 0, 0x1.9f233ep-38f, -0x1.75d9fep-28f, -0x1.55551ep-2f, -0x1.7a59c8p-15f, 0x1.1357acp-3f, -0x1.9da3c2p-7f},
      {0x1.5fb24ap-4f, 0x1.5ed5aep-4f, 0x1.fc3e66p-1f, -0x1.5c42cap-4f, -0x1.4b4c7ap-2f, 0x1.d298acp-5f, -0x1.6ac29p-1f, -0x1.0dc2b6p+3f},
      {0x1.a11206p-4f, 0x1.9fa28cp-4f, 0x1.faba6p-1f, -0x1.9b59a6p-4f, -0x1.48bd14p-2f, -0x1.39a268p-7f, 0x1.0261b2p+4f, 0x1.fce29ep+9f},
      {0x1.deac8ap-4f, 0x1.dc81b8p-4f, 0x1.f9121ap-1f, -0x1.d60e42p-4f, -0x1.41e40ap-2f, 0x1.2acb88p-5f, -0x1.ade2cep+3f, 0x1.275782p+9f},
      {0x1.2163d2p-3f, 0x1.1f7aa8p-3f, 0x1.f5e95ep-1f, -0x1.19d09p-3f, -0x1.3ad23cp-2f, 0x1.6dca4p-4f, 0x1.6fd19p-4f, -0x1.f4332ep-1f},
      {0x1.60664p-3f, 0x1.5cf65p-3f, 0x1.f1228cp-1f, -0x1.52d472p-3f, -0x1.2ed6fep-2f, 0x1.9a59bp-4f, 0x1.d66ca2p-1f, 0x1.0c36f4p+4f},
      {0x1.a09f82p-3f, 0x1.9af834p-3f, 0x1.eb62p-1f, -0x1.8a6bc4p-3f, -0x1.1fe72ap-2f, 0x1.f76b36p-4f, -0x1.dc82c8p-3f, -0x1.e06d52p+2f},
      {0x1.df273cp-3f, 0x1.d6991p-3f, 0x1.e4f74cp-1f, -0x1.bdbfecp-3f, -0x1.0fb906p-2f, 0x1.0b5cfp-3f, -0x1.00a578p+0f, 0x1.9103f4p+3f},
      {0x1.207ecap-2f, 0x1.1918dap-2f, 0x1.d96b0ep-1f, -0x1.03ea3ap-2f, -0x1.e88d3ep-3f, 0x1.332ccep-3f, 0x1.169b9ep-4f, 0x1.a969acp-7f},
      {0x1.6194e6p-2f, 0x1.542b2cp-2f, 0x1.c77faap-1f, -0x1.2ea11ep-2f, -0x1.96608ep-3f, 0x1.4eb1e2p-3f, 0x1.2c3b0cp-4f, 0x1.8ce3e2p-1f},
      {0x1.9e29aap-2f, 0x1.88f716p-2f, 0x1.b4994cp-1f, -0x1.4f1816p-2f, -0x1.44fdf8p-3f, 0x1.5cc7ap-3f, 0x1.9957cep-6f, -0x1.7dd7dap-2f},
      {0x1.e1742ep-2f, 0x1.c0db46p-2f, 0x1.9d9ffap-1f, -0x1.6a9d1cp-2f, -0x1.d3414ap-4f, 0x1.57c59p-3f, -0x1.3b104ap-7f, 0x1.8e23a8p-4f},
      {0x1.203d5ap-1f, 0x1.0535d4p-1f, 0x1.7abc9ap-1f, -0x1.8271e4p-2f, -0x1.bada1cp-5f, 0x1.39e9c6p-3f, -0x1.479ea8p-5f, -0x1.4eee4p-6f},
      {0x1.5c6ff6p-1f, 0x1.2f09c6p-1f, 0x1.4ca3eep-1f, -0x1.89c2b2p-2f, 0x1.69e122p-7f, 0x1.f1b19cp-4f, -0x1.06199cp-4f, 0x1.6a697ap-6f},
      {0x1.9feb8cp-1f, 0x1.577dcp-1f, 0x1.198ee4p-1f, -0x1.79c8c4p-2f, 0x1.070eeap-4f, 0x1.475bbep-4f, -0x1.10b844p-4f, 0x1.1deac2p-8f},
      {0x1.deb4b8p-1f, 0x1.773f2cp-1f, 0x1.d9f5dep-2f, -0x1.5b5e1p-2f, 0x1.825ff2p-4f, 0x1.682a9ep-5f, -0x1.ab3e78p-5f, 0x1.488ffcp-7f},
      {0x1.1f16ep+0f, 0x1.9dbb6p-1f, 0x1.6359e4p-2f, -0x1.1f260ep-2f, 0x1.c65552p-4f, 0x1.f79958p-9f, -0x1.088ba8p-5f, 0x1.2c8aecp-6f},
      {0x1.63900ap+0f, 0x1.c40fb4p-1f, 0x1.c37116p-3f, -0x1.8e97aep-3f, 0x1.92e83ap-4f, -0x1.6808c4p-6f, -0x1.1bdc86p-7f, 0x1.5948dp-7f},
      {0x1.9b51acp+0f, 0x1.d8689cp-1f, 0x1.307c2cp-3f, -0x1.18f0b2p-3f, 0x1.3b716ap-4f, -0x1.9eeaccp-6f, 0x1.f19ffp-11f, 0x1.0c35d6p-8f},
      {0x1.e0c03ap+0f, 0x1.e89b0cp-1f, 0x1.6dc212p-4f, -0x1.5d0bbap-4f, 0x1.a65a46p-5f, -0x1.54be7ep-6f, 0x1.3028eep-8f, 0x1.6e7edcp-11f},
      {0x1.1e6b1ap+1f, 0x1.f47896p-1f, 0x1.6cc5e8p-5f, -0x1.648f3p-5f, 0x1.c5e2dap-6f, -0x1.9be986p-7f, 0x1.08118p-8f, -0x1.773b58p-11f},
      {0x1.5eedfap+1f, 0x1.fbc31ep-1f, 0x1.0e192ap-6f, -0x1.0bdcdp-6f, 0x1.5f36b6p-7f, -0x1.5382e8p-8f, 0x1.fd2a3p-10f, -0x1.1e76d4p-11f},
      {0x1.a2387ep+1f, 0x1.fe83ep-1f, 0x1.7b92eap-8f, -0x1.7a7936p-8f, 0x1.f5ad36p-9f, -0x1.efba2cp-10f, 0x1.86b0b8p-11f, -0x1.fc7d16p-13f},
      {0x1.dd655ap+1f, 0x1.ff6914p-1f, 0x1.2dab8ap-9f, -0x1.2d527cp-9f, 0x1.90d0cp-10f, -0x1.8f1834p-11f, 0x1.3f301cp-12f, -0x1.938adcp-14f},
      {0x1.206e6ep+2f, 0x1.ffe016p-1f, 0x1.fe9308p-12f, -0x1.fe72ccp-12f, 0x1.53c4f6p-12f, -0x1.5369cep-13f, 0x1.1aabf6p-14f, -0x1.78ecaep-16f},
      {0x1.5f585p+2f, 0x1.fffb88p-1f, 0x1.1dffdap-14f, -0x1.1dfb64p-14f, 0x1.7ce272p-15f, -0x1.7d3d26p-16f, 0x1.3db838p-17f, -0x1.9d2dd4p-19f},
      {0x1.9e4a62p+2f, 0x1.ffff6p-1f, 0x1.400746p-17f, -0x1.4002f4p-17f, 0x1.aa434p-18f, -0x1.ab2732p-19f, 0x1.634608p-20f, -0x1.c1c208p-22f},
      {0x1.e0d8c4p+2f, 0x1.ffffecp-1f, 0x1.3fe3c8p-20f, -0x1.3fe444p-20f, 0x1.aa0e44p-21f, -0x1.a9d26ep-22f, 0x1.63a2eep-23f, -0x1.e1aefep-25f},
      {0x1.153f86p+3f, 0x1.fffffep-1f, 0x1.000396p-23f, -0x1.ff4becp-24f, 0x1.57db64p-24f, -0x1.62daf8p-25f, 0x1.0de6fp-26f, -0x1.a5c856p-29f},
      {0x1.600418p+3f, 0x1p+0f, 0x1.32df64p-30f, -0x1.329a48p-30f, 0x1.910a6ap-31f, -0x1.93b85ap-32f, 0x1.815d2p-33f, -0x1.f4087ep-35f},
      {0x1.a00418p+3f, 0x1p+0f, 0x1.67b762p-36f, -0x1.67666p-36f, 0x1.d619bp-37f, -0x1.d93dcp-38f, 0x1.c3b938p-39f, -0x1.2511cp-40f},
      {0x1.e00418p+3f, 0x1p+0f, 0x1.a5a8eap-42f, -0x1.a549f4p-42f, 0x1.1386a8p-42f, -0x1.155deep-43f, 0x1.08c162p-44f, -0x1.578938p-46f},
  };
  static constexpr float kLongLogErfcx[32][9] = {
      {0x1p-4f, -0x1.1b270ep-4f, -0x1.46e9b4p-31f, -0x1.158a5ap+0f, 0x1.30140ep-27f, 0x1.60d408p-2f, -0x1.915e46p-4f, 0x1.38c85p-6f, -0x1.891f5ep-12f},
      {0x1.8p-3f, -0x1.987928p-3f, -0x1.5be35ep-28f, -0x1.00a064p+0f, -0x1.49bd6ep-25f, 0x1.3d055ap-2f, -0x1.6ab4d6p-4f, 0x1.2fff74p-6f, -0x1.4f11c8p-10f},
      {0x1.4p-2f, -0x1.47c4dap-2f, -0x1.375f8p-27f, -0x1.dbad66p-1f, 0x1.1afb26p-26f, 0x1.1cc52ap-2f, -0x1.45a676p-4f, 0x1.1fcbbcp-6f, -0x1.e7b592p-10f},
      {0x1.cp-2f, -0x1.ba64b8p-2f, -0x1.1f9c9cp-28f, -0x1.b9eb8cp-1f, -0x1.ad9a2ep-26f, 0x1.ffc666p-3f, -0x1.22f34cp-4f, 0x1.0ad56cp-6f, -0x1.1e4276p-9f},
      {0x1.2p-1f, -0x1.1281b4p-1f, 0x1.37107p-26f, -0x1.9b934p-1f, -0x1.4678cep-26f, 0x1.cc4288p-3f, -0x1.030712p-4f, 0x1.e75f42p-7f, -0x1.2f5938p-9f},
      {0x1.6p-1f, -0x1.443792p-1f, 0x1.4a70d2p-29f, -0x1.8044c6p-1f, -0x1.f33b52p-26f, 0x1.9e7476p-3f, -0x1.cc1beep-5f, 0x1.b7c576p-7f, -0x1.2e8e26p-9f},
      {0x1.ap-1f, -0x1.72afacp-1f, 0x1.924a8ap-27f, -0x1.67a934p-1f, -0x1.415b3p-28f, 0x1.75ce16p-3f, -0x1.980e78p-5f, 0x1.89690cp-7f, -0x1.221daep-9f},
      {0x1.ep-1f, -0x1.9e3b64p-1f, -0x1.939f16p-27f, -0x1.51726cp-1f, -0x1.04a68cp-27f, 0x1.51c476p-3f, -0x1.69a8fcp-5f, 0x1.5d8186p-7f, -0x1.0e838p-9f},
      {0x1.2p+0f, -0x1.daad58p-1f, -0x1.bec202p-26f, -0x1.340714p-1f, 0x1.1130f4p-26f, 0x1.233f1cp-3f, -0x1.2dd302p-5f, 0x1.225a9p-7f, -0x1.d647d8p-10f},
      {0x1.6p+0f, -0x1.11b4a4p+0f, 0x1.e2b208p-25f, -0x1.12e486p-1f, 0x1.27b0fap-26f, 0x1.e1d248p-4f, -0x1.dbab7p-6f, 0x1.c0efdcp-8f, -0x1.75fe56p-10f},
      {0x1.ap+0f, -0x1.324b72p+0f, 0x1.85fcecp-32f, -0x1.eeb892p-2f, -0x1.21bd04p-28f, 0x1.9249d6p-4f, -0x1.78fa96p-6f, 0x1.59a966p-8f, -0x1.21422p-10f},
      {0x1.ep+0f, -0x1.4fbaf8p+0f, -0x1.b5b7bap-25f, -0x1.c0894ap-2f, 0x1.4164dep-29f, 0x1.5309eap-4f, -0x1.2cfb06p-6f, 0x1.0a6e3ap-8f, -0x1.b92726p-11f},
      {0x1.1p+1f, -0x1.6a8256p+0f, -0x1.a2d41ep-27f, -0x1.997086p-2f, 0x1.c592bcp-27f, 0x1.205732p-4f, -0x1.e49ba4p-7f, 0x1.9c64fcp-9f, -0x1.4e7d4ep-11f},
      {0x1.3p+1f, -0x1.830768p+0f, -0x1.36076p-27f, -0x1.780c1ep-2f, -0x1.ab8c16p-27f, 0x1.eeb614p-5f, -0x1.8988aap-7f, 0x1.411502p-9f, -0x1.fafa38p-12f},
      {0x1.5p+1f, -0x1.999c82p+0f, -0x1.d8fdc6p-26f, -0x1.5b4948p-2f, -0x1.7b7d88p-28f, 0x1.abdd4cp-5f, -0x1.4260ccp-7f, 0x1.f7a0b4p-10f, -0x1.8156bcp-12f},
      {0x1.7p+1f, -0x1.ae84c4p+0f, 0x1.65062ap-25f, -0x1.42515ap-2f, 0x1.390dfep-27f, 0x1.74e036p-5f, -0x1.0a5c5p-7f, 0x1.8e1728p-10f, -0x1.26503cp-12f},
      {0x1.ap+1f, -0x1.cb3328p+0f, -0x1.a4fd38p-26f, -0x1.22921ep-2f, 0x1.d2afaap-27f, 0x1.335988p-5f, -0x1.964b9cp-8f, 0x1.1cb1bp-10f, -0x1.8eb10ap-13f},
      {0x1.ep+1f, -0x1.ed4d6ep+0f, -0x1.10c714p-27f, -0x1.0069ecp-2f, -0x1.e8e838p-30f, 0x1.e58476p-6f, -0x1.22c6ep-8f, 0x1.7562cap-11f, -0x1.e521d8p-14f},
      {0x1.1p+2f, -0x1.05cb68p+1f, 0x1.160dcep-24f, -0x1.ca4aecp-3f, -0x1.feea12p-31f, 0x1.87d474p-6f, -0x1.abc8e6p-9f, 0x1.f8f514p-12f, -0x1.30539p-14f},
      {0x1.3p+2f, -0x1.136648p+1f, -0x1.1ab428p-24f, -0x1.9de09ep-3f, 0x1.5cdd34p-29f, 0x1.421948p-6f, -0x1.4261f8p-9f, 0x1.5f2336p-12f, -0x1.8953bep-15f},
      {0x1.5p+2f, -0x1.1fbdbp+1f, -0x1.73b7d6p-27f, -0x1.79140cp-3f, 0x1.222ae6p-28f, 0x1.0d001p-6f, -0x1.f05916p-10f, 0x1.f4de4ep-13f, -0x1.055202p-15f},
      {0x1.7p+2f, -0x1.2b071cp+1f, -0x1.b59728p-25f, -0x1.5a22c6p-3f, 0x1.f4c9e4p-28f, 0x1.c77f24p-7f, -0x1.854f12p-10f, 0x1.6d694ep-13f, -0x1.643d08p-16f},
      {0x1.9p+2f, -0x1.356c12p+1f, -0x1.1c02ap-28f, -0x1.3fc868p-3f, 0x1.156478p-30f, 0x1.864256p-7f, -0x1.366e3cp-10f, 0x1.100d76p-13f, -0x1.f11452p-17f},
      {0x1.bp+2f, -0x1.3f0d5ep+1f, -0x1.2ce8b2p-26f, -0x1.291634p-3f, -0x1.4e47ep-29f, 0x1.51dd6p-7f, -0x1.f658a2p-11f, 0x1.9c8b72p-14f, -0x1.62354p-17f},
      {0x1.ep+2f, -0x1.4c48aap+1f, 0x1.ef487p-25f, -0x1.0c6a3p-3f, -0x1.6b791ap-28f, 0x1.14ca78p-7f, -0x1.767116p-11f, 0x1.197534p-14f, -0x1.bae2fap-18f},
      {0x1.1p+3f, -0x1.5c0feap+1f, -0x1.ff4bfep-26f, -0x1.db6eb2p-4f, 0x1.d788cp-29f, 0x1.b3b7c2p-8f, -0x1.06ce5ep-11f, 0x1.6133c6p-15f, -0x1.f2ccfp-19f},
      {0x1.3p+3f, -0x1.6a20aep+1f, 0x1.e44a0ap-24f, -0x1.aa81f8p-4f, -0x1.b5291p-29f, 0x1.5f89bap-8f, -0x1.7e4f6p-12f, 0x1.d016acp-16f, -0x1.28c90cp-19f},
      {0x1.5p+3f, -0x1.76d014p+1f, -0x1.6df904p-29f, -0x1.82a276p-4f, 0x1.4ea1fcp-31f, 0x1.216b74p-8f, -0x1.1e60bap-12f, 0x1.3cb4ap-16f, -0x1.71e01cp-20f},
      {0x1.7p+3f, -0x1.825cd2p+1f, 0x1.57ea2ap-25f, -0x1.6187cp-4f, 0x1.7341dp-29f, 0x1.e4a554p-9f, -0x1.b7b86cp-13f, 0x1.be5f5cp-17f, -0x1.df3cb2p-21f},
      {0x1.9p+3f, -0x1.8cf65cp+1f, -0x1.865eb2p-24f, -0x1.459d9ap-4f, -0x1.778cd4p-35f, 0x1.9b95c6p-9f, -0x1.58b244p-13f, 0x1.434276p-17f, -0x1.410172p-21f},
      {0x1.bp+3f, -0x1.96c17ap+1f, -0x1.d652dep-24f, -0x1.2dc3d8p-4f, 0x1.3ab702p-29f, 0x1.61ce64p-9f, -0x1.131426p-13f, 0x1.df4924p-18f, -0x1.ba92a2p-22f},
      {0x1.dp+3f, -0x1.9fdb3ap+1f, 0x1.b8d34cp-26f, -0x1.1927a8p-4f, 0x1.241006p-30f, 0x1.3357ecp-9f, -0x1.bde3ccp-14f, 0x1.6a95eap-18f, -0x1.38d27ep-22f},
  };
  static constexpr float kShortLogErfcx[8][12] = {
      {0x1p-2f, -0x1.0b2d4p-2f, -0x1.cf123ap-31f, -0x1.edf61ap-1f, -0x1.7f26e4p-26f, 0x1.2c760ap-2f, -0x1.57ec06p-4f, 0x1.28b66ep-6f, -0x1.a58e42p-10f, -0x1.a1568p-11f, 0x1.cfaaa6p-12f, 0x1.8de766p-14f},
      {0x1.8p-1f, -0x1.5bd606p-1f, -0x1.1a5b12p-26f, -0x1.73a5b6p-1f, -0x1.442686p-26f, 0x1.898522p-3f, -0x1.b15b5p-5f, 0x1.a053dap-7f, -0x1.299cc4p-9f, 0x1.2057aep-13f, 0x1.c72a4p-14f, -0x1.e3f33cp-14f},
      {0x1.8p+0f, -0x1.226e12p+0f, -0x1.ac6732p-25f, -0x1.04818ap-1f, 0x1.565cdep-29f, 0x1.b7bec6p-4f, -0x1.a71a38p-6f, 0x1.89a82cp-8f, -0x1.49a416p-10f, 0x1.c54156p-13f, -0x1.61d4dcp-16f, -0x1.b65c58p-19f},
      {0x1.4p+1f, -0x1.8e8b72p+0f, -0x1.a46ec8p-28f, -0x1.692524p-2f, -0x1.1a9cf6p-27f, 0x1.cb9f5ep-5f, -0x1.63cc2p-7f, 0x1.1bd5ecp-9f, -0x1.b95cfcp-12f, 0x1.42a65cp-14f, -0x1.aedf8p-17f, 0x1.07ffaep-19f},
      {0x1p+2f, -0x1.fcdf0ap+0f, -0x1.a21eep-28f, -0x1.e41992p-3f, 0x1.72995p-28f, 0x1.b31578p-6f, -0x1.f12d7ap-9f, 0x1.3136dcp-11f, -0x1.7d7856p-14f, 0x1.da287p-17f, -0x1.2d878ep-19f, 0x1.5dbca8p-22f},
      {0x1.8p+2f, -0x1.3053ecp+1f, -0x1.5b3aecp-24f, -0x1.4c734cp-3f, 0x1.a1105cp-28f, 0x1.a5088ep-7f, -0x1.5af7d2p-10f, 0x1.3a1ebap-13f, -0x1.282958p-16f, 0x1.1c5fa2p-19f, -0x1.1a8b1p-22f, 0x1.06776cp-25f},
      {0x1.2p+3f, -0x1.634926p+1f, -0x1.1ced4ap-24f, -0x1.c1a88cp-4f, 0x1.0cb80ap-29f, 0x1.8648f4p-8f, -0x1.be79c8p-12f, 0x1.1c078cp-15f, -0x1.7c6b6p-19f, 0x1.0697ccp-22f, -0x1.8d7d98p-26f, 0x1.1d2e2ap-29f},
      {0x1.ap+3f, -0x1.91f3c2p+1f, 0x1.79ed38p-24f, -0x1.393d54p-4f, 0x1.25638ap-29f, 0x1.7d116p-9f, -0x1.334a28p-13f, 0x1.1530a8p-17f, -0x1.09104cp-21f, 0x1.062108p-25f, -0x1.14925ap-29f, 0x1.2cd746p-33f},
  };
  static constexpr float kErfFirstPiece = 0.25;
  static constexpr float kExp2OfEighths[8][2] = {
      {0x1p+0f, 0},
      {0x1.172b84p+0f, -0x1.9c0c22p-27f},
      {0x1.306fep+0f, 0x1.125002p-25f},
      {0x1.4bfdaep+0f, -0x1.0a355p-25f},
      {0x1.6a09e6p+0f, 0x1.26055cp-26f},
      {0x1.8ace54p+0f, 0x1.67a1cap-28f},
      {0x1.ae89fap+0f, -0x1.f9c304p-27f},
      {0x1.d5818ep+0f, -0x1.a5217cp-28f},
  };
  static constexpr float kExp2OfSixteenths[16][2] = {
      {0x1p+0f, 0},
      {0x1.0b5586p+0f, 0x1.8d96d4p-25f},
      {0x1.172b84p+0f, -0x1.9c0c22p-27f},
      {0x1.2387a6p+0f, 0x1.964904p-25f},
      {0x1.306fep+0f, 0x1.125002p-25f},
      {0x1.3dea64p+0f, 0x1.370be4p-25f},
      {0x1.4bfdaep+0f, -0x1.0a355p-25f},
      {0x1.5ab07ep+0f, -0x1.00d8acp-27f},
      {0x1.6a09e6p+0f, 0x1.26055cp-26f},
      {0x1.7a1148p+0f, -0x1.05cb44p-25f},
      {0x1.8ace54p+0f, 0x1.67a1cap-28f},
      {0x1.9c4918p+0f, 0x1.a3b5e4p-28f},
      {0x1.ae89fap+0f, -0x1.f9c304p-27f},
      {0x1.c199bep+0f, -0x1.6961b4p-28f},
      {0x1.d5818ep+0f, -0x1.a5217cp-28f},
      {0x1.ea4afap+0f, 0x1.61428ep-28f},
  };
  static constexpr float kLogOfSixteenths[16][3] = {
      {0x1p+0f, 0, 0},
      {0x1.dp-1f, 0x1.934p-4f, -0x1.43454ep-17f},
      {0x1.cp-1f, 0x1.118p-3f, -0x1.c5f76p-17f},
      {0x1.ap-1f, 0x1.a94p-3f, -0x1.2c3752p-19f},
      {0x1.9p-1f, 0x1.f99p-3f, 0x1.c6cb3cp-19f},
      {0x1.8p-1f, 0x1.2698p-2f, -0x1.deecb2p-18f},
      {0x1.7p-1f, 0x1.5228p-2f, 0x1.7039c6p-17f},
      {0x1.6p-1f, 0x1.7fbp-2f, -0x1.7109fap-20f},
      {0x1.5p-1f, 0x1.af5p-2f, 0x1.4a9246p-17f},
      {0x1.4p-1f, 0x1.e148p-2f, 0x1.4344e4p-19f},
      {0x1.3p-1f, 0x1.0ae8p-1f, -0x1.23a5f6p-18f},
      {0x1.3p-1f, 0x1.0ae8p-1f, -0x1.23a5f6p-18f},
      {0x1.2p-1f, 0x1.2698p-1f, -0x1.deecb2p-17f},
      {0x1.1p-1f, 0x1.43d8p-1f, 0x1.ff2f92p-17f},
      {0x1.1p-1f, 0x1.43d8p-1f, 0x1.ff2f92p-17f},
      {0x1p-1f, 0x1.62e4p-1f, 0x1.7f7d1cp-20f},
  };
  static constexpr float kLog2OfSixteenths[16][3] = {
      {0x1p+0f, 0, 0},
      {0x1.dp-1f, 0x1.22ep-3f, -0x1.48f554p-17f},
      {0x1.cp-1f, 0x1.8a9p-3f, -0x1.9fd502p-17f},
      {0x1.ap-1f, 0x1.32cp-2f, -0x1.1c8f12p-22f},
      {0x1.9p-1f, 0x1.6cbp-2f, 0x1.ed0cbap-19f},
      {0x1.8p-1f, 0x1.a9p-2f, -0x1.a39fbep-20f},
      {0x1.7p-1f, 0x1.e7ep-2f, -0x1.40358ep-19f},
      {0x1.6p-1f, 0x1.14c4p-1f, 0x1.60fe68p-17f},
      {0x1.5p-1f, 0x1.3724p-1f, -0x1.d448f8p-17f},
      {0x1.4p-1f, 0x1.5b2cp-1f, 0x1.ed0cbap-20f},
      {0x1.3p-1f, 0x1.811p-1f, -0x1.6b9026p-19f},
      {0x1.3p-1f, 0x1.811p-1f, -0x1.6b9026p-19f},
      {0x1.2p-1f, 0x1.a9p-1f, -0x1.a39fbep-19f},
      {0x1.1p-1f, 0x1.d338p-1f, 0x1.20a6dep-21f},
      {0x1.1p-1f, 0x1.d338p-1f, 0x1.20a6dep-21f},
      {0x1p-1f, 0x1p+0f, 0},
  };
  static constexpr float kLog10OfSixteenths[16][3] = {
      {0x1p+0f, 0, 0},
      {0x1.dp-1f, 0x1.5e4p-5f, -0x1.a65206p-19f},
      {0x1.cp-1f, 0x1.dbp-5f, 0x1.1ed766p-17f},
      {0x1.ap-1f, 0x1.716p-4f, -0x1.798e4cp-19f},
      {0x1.9p-1f, 0x1.b72p-4f, 0x1.cd1716p-20f},
      {0x1.8p-1f, 0x1.ffcp-4f, -0x1.ea21c4p-23f},
      {0x1.7p-1f, 0x1.25cp-3f, -0x1.5f7a94p-17f},
      {0x1.6p-1f, 0x1.4d4p-3f, 0x1.fc13aep-18f},
      {0x1.5p-1f, 0x1.76ap-3f, 0x1.172eep-17f},
      {0x1.4p-1f, 0x1.a21p-3f, -0x1.95ec1p-17f},
      {0x1.3p-1f, 0x1.cfbp-3f, -0x1.c6268ep-17f},
      {0x1.3p-1f, 0x1.cfbp-3f, -0x1.c6268ep-17f},
      {0x1.2p-1f, 0x1.ffcp-3f, -0x1.ea21c4p-22f},
      {0x1.1p-1f, 0x1.1948p-2f, 0x1.9def7cp-17f},
      {0x1.1p-1f, 0x1.1948p-2f, 0x1.9def7cp-17f},
      {0x1p-1f, 0x1.344p-2f, 0x1.3509f8p-18f},
  };
  static constexpr float kTanOfEighths[8][2] = {
      {0, 0x1p+0f},
      {0x1.945d54p-2f, 0x1.e81c78p-1f},
      {0x1p+0f, 0x1p+0f},
      {0x1.e81c78p-1f, 0x1.945d54p-2f},
      {0x1p+0f, 0},
      {0x1.e81c78p-1f, -0x1.945d54p-2f},
      {0x1p+0f, -0x1p+0f},
      {0x1.945d54p-2f, -0x1.e81c78p-1f},
  };
  static constexpr float kAtanOfCentres[16][3] = {
      {0, 0, 0},
      {0x1.6p-2f, 0x1.530adap-2f, -0x1.ab8caep-28f},
      {0x1.ap-2f, 0x1.8b24d4p-2f, -0x1.ad7936p-28f},
      {0x1.ep-2f, 0x1.c0db4cp-2f, 0x1.29d93ep-27f},
      {0x1.2p-1f, 0x1.0657eap-1f, -0x1.6499e6p-26f},
      {0x1.6p-1f, 0x1.345f02p-1f, -0x1.98e422p-28f},
      {0x1.ap-1f, 0x1.5d5898p-1f, 0x1.c5a6c6p-27f},
      {0x1.ep-1f, 0x1.819d0cp-1f, -0x1.1d4eb6p-26f},
      {0x1.2p+0f, 0x1.b034f4p-1f, -0x1.e6d8dep-27f},
      {0x1.6p+0f, 0x1.e24dd4p-1f, 0x1.321574p-27f},
      {0x1.ap+0f, 0x1.04e672p+0f, 0x1.de8076p-26f},
      {0x1.ep+0f, 0x1.14b1dep+0f, -0x1.40de64p-25f},
      {0x1.2p+1f, 0x1.270ef6p+0f, -0x1.4b58bcp-25f},
      {0x1.6p+1f, 0x1.38d6a6p+0f, 0x1.9c266ap-25f},
      {0x1.ap+1f, 0x1.45b548p+0f, 0x1.b9a8dp-27f},
      {0x1.cp+2f, 0x1.6dcc58p+0f, -0x1.12a68p-26f},
  };
  static constexpr float kErf[16][9] = {
      {0, 0, 0x1.06eba8p-3f, 0x1.65fd04p-25f, -0x1.812726p-2f, -0x1.e9235p-16f, 0x1.cf9a06p-4f, -0x1.be54b2p-10f, -0x1.8225acp-6f},
      {0x1.5fba78p-2f, 0x1.7dcfdcp-2f, 0x1.00b7cap+0f, -0x1.60b6fap-2f, -0x1.059f44p-2f, 0x1.44c788p-3f, 0x1.ce1938p-3f, 0x1.292a5ap-5f, -0x1.6ad28cp+6f},
      {0x1.9fd302p-2f, 0x1.bca4ep-2f, 0x1.e9e724p-1f, -0x1.8de0c2p-2f, -0x1.b572e6p-3f, 0x1.6249bp-3f, -0x1.f76dc4p-3f, -0x1.f78854p-4f, 0x1.2b482ap+7f},
      {0x1.e086f8p-2f, 0x1.f8e9e4p-2f, 0x1.cf8accp-1f, -0x1.b30c56p-2f, -0x1.5a220ep-3f, 0x1.73d8e6p-3f, 0x1.06be56p-2f, -0x1.50dd02p-2f, -0x1.fd4994p+6f},
      {0x1.20f14ep-1f, 0x1.267ee2p-1f, 0x1.a427fp-1f, -0x1.da38f8p-2f, -0x1.96bc36p-4f, 0x1.75896cp-3f, -0x1.b58fe2p-7f, -0x1.7a9b0ep-5f, 0x1.111d0cp-2f},
      {0x1.5fdb3p-1f, 0x1.56785ep-1f, 0x1.68438cp-1f, -0x1.ef2914p-2f, -0x1.a993f2p-7f, 0x1.5349eap-3f, -0x1.9df05cp-5f, -0x1.30fb06p-5f, 0x1.326e2p+0f},
      {0x1.9e7b76p-1f, 0x1.7ed6a4p-1f, 0x1.2bfe3p-1f, -0x1.e5b5b8p-2f, 0x1.f0de18p-5f, 0x1.1151fep-3f, -0x1.91147ap-5f, 0x1.c70de6p-12f, -0x1.a4bc88p+0f},
      {0x1.e05e12p-1f, 0x1.a18126p-1f, 0x1.df24eap-2f, -0x1.c18aa4p-2f, 0x1.e5de9ep-4f, 0x1.7375ecp-4f, -0x1.236832p-4f, -0x1.f8d8f8p-10f, 0x1.c1338cp-3f},
      {0x1.20f14ep+0f, 0x1.c773cap-1f, 0x1.433822p-2f, -0x1.6ccfdp-2f, 0x1.4d87b2p-3f, 0x1.b7da02p-6f, -0x1.f3f87cp-5f, 0x1.01a58ep-6f, 0x1.74ab1cp-7f},
      {0x1.5fc2a6p+0f, 0x1.e5619ep-1f, 0x1.5dcbbep-3f, -0x1.e0a452p-3f, 0x1.43b0fcp-3f, -0x1.f156c2p-6f, -0x1.f8ddeap-6f, 0x1.6895dcp-6f, 0x1.79429cp-10f},
      {0x1.9f5022p+0f, 0x1.f4da26p-1f, 0x1.4c7fdp-4f, -0x1.0db5a2p-3f, 0x1.d8922p-4f, -0x1.970f44p-5f, -0x1.3050cep-9f, 0x1.dda2b4p-7f, -0x1.f9445ep-8f},
      {0x1.dfdb3p+0f, 0x1.fbe3a6p-1f, 0x1.136306p-5f, -0x1.021908p-4f, 0x1.14a0c8p-4f, -0x1.5a768cp-5f, 0x1.76ec5ep-7f, 0x1.124256p-8f, -0x1.3418fap-8f},
      {0x1.20664p+1f, 0x1.ff432ep-1f, 0x1.cd8c3cp-8f, -0x1.03fadcp-6f, 0x1.600c24p-6f, -0x1.360406p-6f, 0x1.5b9fd8p-7f, -0x1.6ef978p-9f, -0x1.7e0e26p-11f},
      {0x1.60c868p+1f, 0x1.fff346p-1f, 0x1.293314p-11f, -0x1.998f26p-10f, 0x1.5f7f32p-9f, -0x1.a0130ep-9f, 0x1.615068p-9f, -0x1.adfb4ep-10f, 0x1.4d7ad2p-11f},
      {0x1.a00c46p+1f, 0x1.ffff7p-1f, 0x1.e884f8p-16f, -0x1.8cfbd6p-14f, 0x1.99c034p-13f, -0x1.2b7f38p-12f, 0x1.48374cp-12f, -0x1.1e326cp-12f, 0x1.6c1f9cp-13f},
      {0x1.df3798p+1f, 0x1.fffffcp-1f, 0x1.ef6968p-21f, -0x1.cfc21ap-19f, 0x1.16fbc4p-17f, -0x1.e1f4ccp-17f, 0x1.4099b8p-16f, -0x1.6694fp-16f, 0x1.1e7b0ap-16f},
  };
  static constexpr float kTanh[16][9] = {
      {0, 0, 0x1.fe74aap-37f, -0x1.fed9fcp-28f, -0x1.55552cp-2f, -0x1.3dedd2p-16f, 0x1.119f76p-3f, -0x1.f17b56p-10f, -0x1.8c8bb4p-5f},
      {0x1.bee1b6p-3f, 0x1.b7ebf8p-3f, 0x1.e86026p-1f, -0x1.a39f9p-3f, -0x1.185cfep-2f, 0x1.050746p-3f, -0x1.662ee8p-3f, -0x1.5ff56ep-2f, 0x1.1449f8p+7f},
      {0x1.42a6eap-2f, 0x1.3861c2p-2f, 0x1.d05a32p-1f, -0x1.1b4f9ep-2f, -0x1.be432p-3f, 0x1.44f77ap-3f, 0x1.48c2a4p-5f, -0x1.1300f6p-4f, 0x1.1d4e54p-1f},
      {0x1.be3e1ep-2f, 0x1.a3fcaep-2f, 0x1.a9df5cp-1f, -0x1.5d567ap-2f, -0x1.1936dep-3f, 0x1.5c59c2p-3f, -0x1.26ada6p-6f, -0x1.28b1bp-4f, 0x1.af584ap+0f},
      {0x1.40188ap-1f, 0x1.1c057cp-1f, 0x1.6271eap-1f, -0x1.893df8p-2f, -0x1.22637ap-6f, 0x1.1a4dcap-3f, -0x1.c7dae4p-5f, -0x1.891876p-6f, 0x1.7312cep-5f},
      {0x1.bdbb3ep-1f, 0x1.674066p-1f, 0x1.03ed28p-1f, -0x1.6cc2fap-2f, 0x1.4aa99p-4f, 0x1.fcd3eap-5f, -0x1.edbeep-5f, 0x1.8bb85cp-7f, 0x1.80bddp-5f},
      {0x1.479298p+0f, 0x1.b6768ap-1f, 0x1.110628p-2f, -0x1.d39ef6p-3f, 0x1.b4e3cep-4f, -0x1.f31634p-7f, -0x1.108304p-6f, 0x1.d0514p-7f, -0x1.17b992p-8f},
      {0x1.c15fbap+0f, 0x1.e24ba2p-1f, 0x1.cd7c6ep-4f, -0x1.b2b646p-4f, 0x1.ff5394p-5f, -0x1.7fc38ap-6f, 0x1.ec99bep-9f, 0x1.075b1ep-9f, -0x1.f8daeep-10f},
      {0x1.3bd074p+1f, 0x1.f8afc6p-1f, 0x1.d0b6b2p-6f, -0x1.ca12dcp-6f, 0x1.28a1f4p-6f, -0x1.1781a6p-7f, 0x1.890af6p-9f, -0x1.75c90cp-11f, 0x1.050fbep-14f},
      {0x1.bc11e4p+1f, 0x1.ff021p-1f, 0x1.fb621ep-9f, -0x1.fa6732p-9f, 0x1.5047d2p-9f, -0x1.4d868p-10f, 0x1.072c6p-11f, -0x1.5c307ep-13f, 0x1.5cadecp-15f},
      {0x1.3a0664p+2f, 0x1.fff1a8p-1f, 0x1.cb073ep-13f, -0x1.cb2066p-13f, 0x1.315deep-13f, -0x1.2f1c68p-14f, 0x1.f1c3c4p-16f, -0x1.6d87dap-17f, 0x1.55e07ap-19f},
      {0x1.c10deep+2f, 0x1.ffffcap-1f, 0x1.afed2cp-19f, -0x1.b03beap-19f, 0x1.2044a4p-19f, -0x1.1c9ecp-20f, 0x1.c58328p-22f, -0x1.6019c6p-23f, 0x1.9c4edap-25f},
      {0x1.57cde6p+3f, 0x1p+0f, 0x1.031558p-29f, -0x1.798782p-30f, 0x1.526166p-30f, -0x1.8b17c2p-30f, 0x1.856baap-35f, 0x1.ff351ap-33f, 0x1.6c2f38p-33f},
      {0x1.c0082ep+3f, 0x1p+0f, 0x1.80e46p-39f, -0x1.99c5cep-39f, 0x1.0e9b52p-39f, -0x1.8ae012p-41f, 0x1.4ddebcp-42f, -0x1.d7ba68p-43f, 0x1.01757ap-44f},
      {0x1.40082ep+4f, 0x1p+0f, -0x1.a8cea4p-54f, -0x1.b01a5ep-53f, 0x1.baca32p-54f, 0x1.d6e4b4p-55f, -0x1.0fe806p-56f, -0x1.95437cp-58f, 0x1.8a11a2p-60f},
      {0x1.c0082ep+4f, 0x1p+0f, -0x1.910612p-77f, -0x1.97e93ap-76f, 0x1.a1ffe4p-77f, 0x1.bc8798p-78f, -0x1.00aeeap-79f, -0x1.7e9304p-81f, 0x1.74019ep-83f},
  };
  static constexpr float kLogErfcx[16][10] = {
      {0x1p-2f, -0x1.0b2d4p-2f, -0x1.c8a31cp-31f, -0x1.edf61ap-1f, -0x1.6665b8p-27f, 0x1.2c760ap-2f, -0x1.57ed9ep-4f, 0x1.28b56cp-6f, -0x1.98d6fcp-10f, -0x1.9c4922p-11f},
      {0x1.8p-1f, -0x1.5bd606p-1f, -0x1.1a3e44p-26f, -0x1.73a5b6p-1f, -0x1.125a74p-26f, 0x1.898522p-3f, -0x1.b15c18p-5f, 0x1.a055fep-7f, -0x1.280d72p-9f, 0x1.08df1ap-13f},
      {0x1.4p+0f, -0x1.000a12p+0f, -0x1.3b2a9ap-30f, -0x1.22acb6p-1f, -0x1.9db1f4p-27f, 0x1.0894aep-3f, -0x1.0bc58ep-5f, 0x1.fea94cp-8f, -0x1.a588f6p-10f, 0x1.00b01p-12f},
      {0x1.cp+0f, -0x1.415f82p+0f, 0x1.f35866p-25f, -0x1.d6a43ep-2f, 0x1.0b282p-27f, 0x1.70e294p-4f, -0x1.5081ccp-6f, 0x1.2f1ac8p-8f, -0x1.fad516p-11f, 0x1.6c5ceap-13f},
      {0x1.4p+1f, -0x1.8e8b72p+0f, -0x1.a82758p-28f, -0x1.692526p-2f, -0x1.131e56p-31f, 0x1.cb9f62p-5f, -0x1.63c636p-7f, 0x1.1bd0d4p-9f, -0x1.bf44p-12f, 0x1.46c212p-14f},
      {0x1.cp+1f, -0x1.dcc8b2p+0f, -0x1.2a4daap-25f, -0x1.107c6ap-2f, 0x1.d7b816p-28f, 0x1.105be8p-5f, -0x1.567462p-8f, 0x1.ca0776p-11f, -0x1.388148p-13f, 0x1.9ef7dep-16f},
      {0x1.2p+2f, -0x1.0cc536p+1f, 0x1.9f8ae8p-24f, -0x1.b2ff7p-3f, -0x1.c00774p-28f, 0x1.6280ap-6f, -0x1.724dc6p-9f, 0x1.a2cfe2p-12f, -0x1.eae048p-15f, 0x1.1eb4ap-17f},
      {0x1.6p+2f, -0x1.25815p+1f, -0x1.baa0b6p-24f, -0x1.68f6aap-3f, 0x1.ac0414p-29f, 0x1.ee3f14p-7f, -0x1.b69d4p-10f, 0x1.a9feap-13f, -0x1.b07fe8p-16f, 0x1.bb3804p-19f},
      {0x1.cp+2f, -0x1.439d14p+1f, 0x1.aecd12p-25f, -0x1.1ee25ep-3f, 0x1.6b1394p-31f, 0x1.3b791p-7f, -0x1.c60f8ap-11f, 0x1.690618p-14f, -0x1.32ed9ap-17f, 0x1.068b1ap-20f},
      {0x1.2p+3f, -0x1.634926p+1f, -0x1.1d22a6p-24f, -0x1.c1a88cp-4f, -0x1.2290d6p-29f, 0x1.8648f8p-8f, -0x1.be7328p-12f, 0x1.1c00d8p-15f, -0x1.82325ep-19f, 0x1.0b35a2p-22f},
      {0x1.6p+3f, -0x1.7cb786p+1f, 0x1.73fe2cp-24f, -0x1.715914p-4f, -0x1.cfec02p-31f, 0x1.085142p-8f, -0x1.f46d04p-13f, 0x1.08632cp-16f, -0x1.2a763cp-20f, 0x1.597b42p-24f},
      {0x1.ap+3f, -0x1.91f3c2p+1f, 0x1.79eae6p-24f, -0x1.393d54p-4f, 0x1.faa7f6p-30f, 0x1.7d1162p-9f, -0x1.33491ap-13f, 0x1.152bfcp-17f, -0x1.0b0482p-21f, 0x1.0a28cp-25f},
      {0x1p+4f, -0x1.ac6722p+1f, 0x1.500988p-26f, -0x1.fe04fp-5f, 0x1.42e37ep-31f, 0x1.fa1888p-10f, -0x1.4d7eaap-14f, 0x1.ec9844p-19f, -0x1.89f4c8p-23f, 0x1.41d2dep-27f},
      {0x1.4p+4f, -0x1.c8e03ep+1f, -0x1.8367p-28f, -0x1.989514p-5f, -0x1.76a99cp-30f, 0x1.453f68p-10f, -0x1.5859bep-15f, 0x1.992742p-20f, -0x1.05d244p-24f, 0x1.580926p-29f},
      {0x1.8p+4f, -0x1.e02a1ap+1f, -0x1.ef500ep-24f, -0x1.54be48p-5f, -0x1.919452p-30f, 0x1.c4c1fcp-11f, -0x1.905e0ap-16f, 0x1.8d9bap-21f, -0x1.a8196ap-26f, 0x1.d416c4p-31f},
      {0x1.cp+4f, -0x1.f3ddccp+1f, 0x1.31e1ccp-27f, -0x1.24330ep-5f, -0x1.c15e46p-32f, 0x1.4d183ap-11f, -0x1.f9a388p-17f, 0x1.af369ap-22f, -0x1.8a3c46p-27f, 0x1.745346p-32f},
  };
  static constexpr float kGeluLinear[] = {0x1.98848p+0f, -0x1.6615e4p-19f};
  static constexpr float kGeluCubic[] = {0x1.2444f2p-4f, 0x1.49b16ap-29f};
  static constexpr float kNormalPole = 3, kNormalCentre = 0.5;
  // error 2^-25.5
  static constexpr float kNormalTail[] = {0x1.754a76p-1f, -0x1.b4e9bcp-26f, -0x1.04c73p+0f, 0x1.d71388p-1f, -0x1.832324p-2f, -0x1.56d612p-3f, 0x1.c697b6p-3f, 0x1.0aa3eap-4f, -0x1.efac5cp-4f, -0x1.aaffb4p-5f, 0x1.afec04p-6f};
};

template <>
struct Fit<double> {
  static constexpr double kLn2[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
  static constexpr double kLog2OfE[] = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
  static constexpr double kLog10OfE[] = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
  static constexpr double kLog10Of2[] = {0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59};
  static constexpr double kHalfPi[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
  // error 2^-57.6
  static constexpr double kExp[] = {0x1.000000000000cp-1, 0x1.5555555555515p-3, 0x1.555555554fe4p-5, 0x1.111111112119bp-7, 0x1.6c16c185f760fp-10, 0x1.a01a014dbc99ep-13, 0x1.a01995e460d9dp-16, 0x1.71ded720eda62p-19, 0x1.28b0d4566b2bbp-22, 0x1.adfa45d221166p-26};
  // error 2^-60.5
  static constexpr double kExpm1[] = {0x1.5555555555559p-3, 0x1.555555555554cp-5, 0x1.111111110f64bp-7, 0x1.6c16c16c1b327p-10, 0x1.a01a01b00a52p-13, 0x1.a01a018b482d1p-16, 0x1.71ddf7f822582p-19, 0x1.27e51969ca95fp-22, 0x1.af5f5e1bfc32ap-26, 0x1.1f107d14a1626p-29};
  // error 2^-61.7
  static constexpr double kSinh[] = {0x1.5555555555559p-3, 0x1.111111110f647p-7, 0x1.a01a01b00cbfdp-13, 0x1.71ddf7f0c88d4p-19, 0x1.af5f6c388f97ap-26};
  // error 2^-57.0
  static constexpr double kCosh[] = {0x1.000000000000cp-1, 0x1.555555554fdd8p-5, 0x1.6c16c18616ed7p-10, 0x1.a0199584f4af5p-16, 0x1.28b12fe550e4bp-22};
  // error 2^-59.4
  static constexpr double kAtanh[] = {0x1.5555555555595p-2, 0x1.999999997f1eep-3, 0x1.249249428873ap-3, 0x1.c71c519501a28p-4, 0x1.74665612a08efp-4, 0x1.399f6d90079aep-4, 0x1.2f1c7a888290ap-4};
  // error 2^-57.4
  static constexpr double kSin[] = {-0x1.5555555555544p-3, 0x1.111111110f145p-7, -0x1.a01a019b30302p-13, 0x1.71de34b6fbf28p-19, -0x1.ae5dd0ca8108p-26, 0x1.5d68006b1952bp-33};
  // error 2^-63.4
  static constexpr double kCos[] = {0x1.5555555555547p-5, -0x1.6c16c16c147d4p-10, 0x1.a01a019bc7a92p-16, -0x1.27e4f764f6632p-22, 0x1.1ee97e0b08d08p-29, -0x1.8f76b704e1d9ep-37};
  // error 2^-62.2
  static constexpr double kTan[] = {0x1.555555555555cp-2, 0x1.111111110f134p-3, 0x1.ba1ba1c08ad4ep-5, 0x1.664f43964f4f8p-6, 0x1.22703870db237p-7, 0x1.d5ed1d26ac4cfp-9, 0x1.983bc888aca9p-10};
  // error 2^-59.8
  static constexpr double kAsin[] = {0x1.5555555555576p-3, 0x1.333333332e3cdp-4, 0x1.6db6db71f042dp-5, 0x1.f1c71aa268624p-6, 0x1.6e8bdd59f3cecp-6, 0x1.1c4a0c33dcb7ep-6, 0x1.ca1cec27f0751p-7, 0x1.759b222ddbf0ep-7, 0x1.60c37c53569f8p-7, 0x1.ed16b9d7001d8p-9, 0x1.61736be6b58eap-6, -0x1.54f2adff088c8p-6, 0x1.0a5498ba841ap-5};
  // error 2^-57.4
  static constexpr double kAtan[] = {-0x1.55555555554ddp-2, 0x1.9999999981b92p-3, -0x1.249249176a552p-3, 0x1.c71c6aa2338fp-4, -0x1.745bfd065725fp-4, 0x1.3af93a6c435bdp-4, -0x1.0f8614f59a65bp-4, 0x1.c5a23d646219ep-5, -0x1.1a0225aabbb0fp-5};
  // error 2^-58.2
  static constexpr double kExpOfEighth[] = {0x1p+0, 0x1.0000000000117p-1, 0x1.55555555556p-3, 0x1.55555547c2efap-5, 0x1.11111109f41aep-7, 0x1.6c1ccb37e5d6bp-10, 0x1.a01fbf72dfdd5p-13};
  // error 2^-57.0
  static constexpr double kExpOfSixteenth[] = {0x1.000000000000ap+0, 0x1.0000000000004p-1, 0x1.5555555405dffp-3, 0x1.5555555484b7cp-5, 0x1.11126edb6aef7p-7, 0x1.6c183df545ba7p-10};
  // error 2^-59.9
  static constexpr double kLogNear1[] = {0x1p+0, 0x1.d38e889aedf39p-61, -0x1.fffffffffffffp-2, 0x1.5555555555421p-2, -0x1.000000000130dp-2, 0x1.9999999bad22p-3, -0x1.5555554e6efa7p-3, 0x1.24923eedd12edp-3, -0x1.ffffbb11bdb68p-4, 0x1.c7460812503f5p-4, -0x1.9ae45b22aae0ep-4, 0x1.56f75c377b936p-4};
  // error 2^-60.0
  static constexpr double kLog2Near1[] = {0x1.71547652b82fep+0, 0x1.8c9165abd828fp-56, -0x1.71547652b82fep-1, 0x1.ec709dc3a024p-2, -0x1.71547652b8a08p-2, 0x1.2776c510758bep-2, -0x1.ec709dc6dd8dcp-3, 0x1.a617543a57e9ep-3, -0x1.7154292690ca2p-3, 0x1.48682213aa82fp-3, -0x1.287972e86f266p-3, 0x1.f08d5bf5f5bc9p-4};
  // error 2^-60.0
  static constexpr double kLog10Near1[] = {0x1.bcb7b1526e50ep-2, 0x1.a1e6467961815p-57, -0x1.bcb7b1526e50ep-3, 0x1.287a7636f4253p-3, -0x1.bcb7b1526f063p-4, 0x1.63c62776ee7cbp-4, -0x1.287a7637f98p-4, 0x1.fc3f94acff23bp-5, -0x1.bcb7584e4f683p-5, 0x1.8b710f45144a1p-5, -0x1.64fabe6b19be2p-5, 0x1.2ad4e5ea4aeecp-5};
  // error 2^-36.2
  static constexpr double kShortLog2[] = {0x1.71547652beed6p+1, 0x1.ec709d1197caap-1, 0x1.277780e5bdb93p-1, 0x1.a58d099a09367p-2, 0x1.5cf211d7db057p-2};
  // error 2^-38.6
  static constexpr double kShortLog2Near1[] = {0x1.71547652bb9dbp+0, -0x1.71547654704bbp-1, 0x1.ec709bf76c133p-2, -0x1.715449d267424p-2, 0x1.277f6b5949a4cp-2, -0x1.edb93323ed185p-3, 0x1.91ee4ae05d126p-3};
  // error 2^-28.8
  static constexpr double kShortExp2[] = {0x1.62e430c688ed4p-1, 0x1.ebfbdcf8b4486p-3, 0x1.c6aed61c2af16p-5, 0x1.3b2cc347135d2p-7, 0x1.5f44dc126b0e5p-10, 0x1.4258d7d758223p-13};
  // error 2^-73.9
  static constexpr double kLongAtanh[] = {0x1.5555555555555p-2, 0x1.59e10af856adep-56, 0x1.999999999998ep-3, -0x1.3b901456b82a6p-57, 0x1.2492492493a2bp-3, 0x1.c71c71c4b4dd8p-4, 0x1.745d187c15f09p-4, 0x1.3b1352dc32295p-4, 0x1.1122b5d04af0bp-4, 0x1.dded4686279b1p-5, 0x1.ed146432be3e3p-5};
  static constexpr double kErfFirstPiece = 0.5;
  static constexpr double kExp2OfEighths[8][2] = {
      {0x1p+0, 0},
      {0x1.172b83c7d517bp+0, -0x1.01b15eaa59348p-55},
      {0x1.306fe0a31b715p+0, 0x1.34d754db0abb6p-55},
      {0x1.4bfdad5362a27p+0, 0x1.690cebb7aafbp-56},
      {0x1.6a09e667f3bcdp+0, -0x1.3b3efbf5e2228p-54},
      {0x1.8ace5422aa0dbp+0, 0x1.db72fc1f0eab4p-55},
      {0x1.ae89f995ad3adp+0, 0x1.c1a7792cb3387p-55},
      {0x1.d5818dcfba487p+0, 0x1.4a385a63d07a7p-56},
  };
  static constexpr double kExp2OfSixteenths[16][2] = {
      {0x1p+0, 0},
      {0x1.0b5586cf9890fp+0, 0x1.79aa65d837b6dp-54},
      {0x1.172b83c7d517bp+0, -0x1.01b15eaa59348p-55},
      {0x1.2387a6e756238p+0, 0x1.68efde3a8a894p-54},
      {0x1.306fe0a31b715p+0, 0x1.34d754db0abb6p-55},
      {0x1.3dea64c123422p+0, 0x1.59f48a72a4c6dp-55},
      {0x1.4bfdad5362a27p+0, 0x1.690cebb7aafbp-56},
      {0x1.5ab07dd485429p+0, 0x1.063e1e21c5409p-54},
      {0x1.6a09e667f3bcdp+0, -0x1.3b3efbf5e2228p-54},
      {0x1.7a11473eb0187p+0, -0x1.b32dcb94da51dp-56},
      {0x1.8ace5422aa0dbp+0, 0x1.db72fc1f0eab4p-55},
      {0x1.9c49182a3f09p+0, 0x1.1affc2b91ce27p-56},
      {0x1.ae89f995ad3adp+0, 0x1.c1a7792cb3387p-55},
      {0x1.c199bdd85529cp+0, 0x1.36eae30af0cb3p-56},
      {0x1.d5818dcfba487p+0, 0x1.4a385a63d07a7p-56},
      {0x1.ea4afa2a490dap+0, -0x1.ff7128fd391fp-55},
  };
  static constexpr double kLogOfSixteenths[16][3] = {
      {0x1p+0, 0, 0},
      {0x1.dp-1, 0x1.9335e5d598p-4, -0x1.b3ba8f150ae0ap-43},
      {0x1.cp-1, 0x1.1178e8228p-3, -0x1.b8421cc74be04p-43},
      {0x1.ap-1, 0x1.a93ed3c8acp-3, 0x1.9e36f2bea77a6p-43},
      {0x1.9p-1, 0x1.f991c6cb3cp-3, -0x1.90d04cd7cc834p-44},
      {0x1.8p-1, 0x1.269621134ep-2, -0x1.1b61f10522625p-44},
      {0x1.7p-1, 0x1.522ae0738ap-2, 0x1.ebe708164c759p-45},
      {0x1.6p-1, 0x1.7fafa3bd82p-2, -0x1.5c8243204959ap-43},
      {0x1.5p-1, 0x1.af5295248cp-2, 0x1.ba0ceab622eeap-43},
      {0x1.4p-1, 0x1.e148a1a272p-2, 0x1.b36537e3375b2p-44},
      {0x1.3p-1, 0x1.0ae76e2d05p-1, 0x1.3e90d710fcfc5p-43},
      {0x1.3p-1, 0x1.0ae76e2d05p-1, 0x1.3e90d710fcfc5p-43},
      {0x1.2p-1, 0x1.269621134ep-1, -0x1.1b61f10522625p-43},
      {0x1.1p-1, 0x1.43d9ff2f92p-1, 0x1.e267b0b7efae1p-44},
      {0x1.1p-1, 0x1.43d9ff2f92p-1, 0x1.e267b0b7efae1p-44},
      {0x1p-1, 0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43},
  };
  static constexpr double kLog2OfSixteenths[16][3] = {
      {0x1p+0, 0, 0},
      {0x1.dp-1, 0x1.22dadc2ab4p-3, -0x1.6d25a5b8a19b2p-44},
      {0x1.cp-1, 0x1.8a8980abfcp-3, -0x1.66cccab240e9p-46},
      {0x1.ap-1, 0x1.32bfee370ep-2, 0x1.cd0cb4492f1bcp-43},
      {0x1.9p-1, 0x1.6cb0f6865cp-2, 0x1.1d406db502403p-43},
      {0x1.8p-1, 0x1.a8ff97181p-2, 0x1.4bc302ffa76fbp-43},
      {0x1.7p-1, 0x1.e7df5fe538p-2, 0x1.5669df6a2b592p-43},
      {0x1.6p-1, 0x1.14c560fe69p-1, -0x1.41dfc7d7c3321p-43},
      {0x1.5p-1, 0x1.37222bb707p-1, 0x1.1ee969a95f529p-43},
      {0x1.4p-1, 0x1.5b2c3da197p-1, 0x1.1d406db502403p-44},
      {0x1.3p-1, 0x1.810fa51bf6p-1, 0x1.7f5dc57266758p-43},
      {0x1.3p-1, 0x1.810fa51bf6p-1, 0x1.7f5dc57266758p-43},
      {0x1.2p-1, 0x1.a8ff971811p-1, -0x1.6879fa00b120ap-43},
      {0x1.1p-1, 0x1.d338120a6ep-1, -0x1.3167ccc538261p-44},
      {0x1.1p-1, 0x1.d338120a6ep-1, -0x1.3167ccc538261p-44},
      {0x1p-1, 0x1p+0, 0},
  };
  static constexpr double kLog10OfSixteenths[16][3] = {
      {0x1p+0, 0, 0},
      {0x1.dp-1, 0x1.5e3966b7fp-5, -0x1.b5ab9118cb412p-43},
      {0x1.cp-1, 0x1.db11ed767p-5, -0x1.502f348f0f913p-43},
      {0x1.ap-1, 0x1.715d0ce368p-4, -0x1.41149840eaa65p-46},
      {0x1.9p-1, 0x1.b721cd1718p-4, -0x1.40eb504cfa313p-43},
      {0x1.8p-1, 0x1.ffbfc2bbc8p-4, -0x1.ff229f20ed3d2p-46},
      {0x1.7p-1, 0x1.25ba8215bp-3, -0x1.007bf2d8bf07ap-44},
      {0x1.6p-1, 0x1.4d43f8275cp-3, -0x1.b7cd59750ce36p-43},
      {0x1.5p-1, 0x1.76a45cbb8p-3, -0x1.901388732d38dp-43},
      {0x1.4p-1, 0x1.a209a84fbcp-3, 0x1.fef311f12b358p-44},
      {0x1.3p-1, 0x1.cfa8e765ccp-3, -0x1.2386ad8b819b8p-45},
      {0x1.3p-1, 0x1.cfa8e765ccp-3, -0x1.2386ad8b819b8p-45},
      {0x1.2p-1, 0x1.ffbfc2bbc8p-3, -0x1.ff229f20ed3d2p-45},
      {0x1.1p-1, 0x1.194b3bdef6p-2, 0x1.73bf1482108b6p-43},
      {0x1.1p-1, 0x1.194b3bdef6p-2, 0x1.73bf1482108b6p-43},
      {0x1p-1, 0x1.34413509f8p-2, -0x1.80433b83b532ap-44},
  };
  static constexpr double kTanOfEighths[8][2] = {
      {0, 0x1p+0},
      {0x1.8d30a2bdfc0e4p-3, 0x1.df736287ab0d4p-2},
      {0x1p+0, 0x1p+0},
      {0x1.df736287ab0d4p-2, 0x1.8d30a2bdfc0e4p-3},
      {0x1p+0, 0},
      {0x1.df736287ab0d4p-2, -0x1.8d30a2bdfc0e4p-3},
      {0x1p+0, -0x1p+0},
      {0x1.8d30a2bdfc0e4p-3, -0x1.df736287ab0d4p-2},
  };
  static constexpr double kAtanOfCentres[16][3] = {
      {0, 0, 0},
      {0x1.6p-2, 0x1.530ad9951cd4ap-2, -0x1.2566480884082p-57},
      {0x1.ap-2, 0x1.8b24d394a1b25p-2, 0x1.b6d0ba3748fa8p-56},
      {0x1.ep-2, 0x1.c0db4c94ec9fp-2, -0x1.cc1ce70934c34p-56},
      {0x1.2p-1, 0x1.0657e94db30dp-1, -0x1.d5b495f6349e6p-56},
      {0x1.6p-1, 0x1.345f01cce37bbp-1, 0x1.1021137c71102p-55},
      {0x1.ap-1, 0x1.5d58987169b18p-1, 0x1.0028e4bc5e7cap-57},
      {0x1.ep-1, 0x1.819d0b7158a4dp-1, -0x1.bf76229d3b917p-56},
      {0x1.2p+0, 0x1.b034f38649c88p-1, -0x1.be88d6936f833p-55},
      {0x1.6p+0, 0x1.e24dd44c855d1p-1, 0x1.f7ac612ab33d8p-55},
      {0x1.ap+0, 0x1.04e67277a01d7p+0, 0x1.7115496c13eb6p-57},
      {0x1.ep+0, 0x1.14b1dd5f90ce1p+0, -0x1.212d570a63fa2p-56},
      {0x1.2p+1, 0x1.270ef55a53a25p+0, -0x1.a66b1af5f84fbp-54},
      {0x1.6p+1, 0x1.38d6a6ce13353p+0, -0x1.12c77e8a80f5cp-55},
      {0x1.ap+1, 0x1.45b54837351ap+0, 0x1.9e4a72eedacc4p-56},
      {0x1.cp+2, 0x1.6dcc57bb565fdp+0, -0x1.29c86447928e7p-54},
  };
  static constexpr double kErf[16][16] = {
      {0, 0, 0x1.06eba8214db69p-3, -0x1.bde1911140cc7p-48, -0x1.812746b034a16p-2, -0x1.1085c1312323ap-35, 0x1.ce2f21d3f97b3p-4, -0x1.7ceb8ddb8b616p-27, -0x1.b82c7044027aep-6, -0x1.7bf72cccbd37p-21, 0x1.56934d5463776p-8, -0x1.73bd0a314526bp-17, -0x1.b2372defa047dp-11, -0x1.7cbcfd63893cfp-15, 0x1.6c02aee12ce1ep-13, -0x1.49d620e24654p-15},
      {0x1.6398383c5354cp-1, 0x1.591664de76aeap-1, 0x1.64a5c10842282p-1, -0x1.ef65eb715dcfdp-2, -0x1.0c71227a6917cp-7, 0x1.5017744f67638p-3, -0x1.6157cf291ac2fp-5, -0x1.14b246798a9fp-5, 0x1.1612e4c5e4b9dp-6, 0x1.1947cd8f1caa4p-8, -0x1.09332071592f5p-8, -0x1.b20fab02becbbp-11, 0x1.446a7cc26449bp-6, 0x1.5451de169855fp-3, -0x1.b66b6c74a6f18p+0, -0x1.0fbb13e9eaf6bp+4},
      {0x1.9e217c5b82bf7p-1, 0x1.7ea1e48baa4eep-1, 0x1.2c538d27c8377p-1, -0x1.e5d666ef5b5f8p-2, 0x1.ee18777633185p-5, 0x1.11ef8179ad26p-3, -0x1.f6beaac6fccb7p-5, -0x1.394c9fc49fa45p-6, 0x1.37d00a5edfc65p-6, 0x1.00dff1bb1dc6bp-12, -0x1.01304592fd2ccp-8, 0x1.4882a841f470fp-9, 0x1.35e3a4dab8adcp-5, -0x1.b59fb65d564aep-2, -0x1.8615b06d022bdp+1, 0x1.243dfcee6775ep+5},
      {0x1.e26163d17a5p-1, 0x1.a27162a2c884ap-1, 0x1.db9d732d319acp-2, -0x1.c019b17b66ec3p-2, 0x1.eba731ed56b15p-4, 0x1.6ddca1cb87046p-4, -0x1.1d5fe091ab442p-4, -0x1.fc3f40bdbf0b2p-10, 0x1.1856383ebf3d6p-6, -0x1.d9bb71f67c58ap-9, -0x1.537a8cadbdfc4p-9, 0x1.eca21f07a2583p-11, 0x1.2684e287f50d1p-8, 0x1.69ffc9ddbe829p-5, -0x1.7182f3d7959b6p-2, -0x1.02de305637f0ap+2},
      {0x1.204db51ab6413p+0, 0x1.c70c388abc0fdp-1, 0x1.450b32ad58a95p-2, -0x1.6e0f43541742ap-2, 0x1.4cf8ea9d8e941p-3, 0x1.c45cfd9b9c14ep-6, -0x1.f574af6646bf4p-5, 0x1.ffb75178d3837p-7, 0x1.38ec669f71963p-7, -0x1.8b82fd5673ac5p-8, -0x1.6b6a06560af07p-12, 0x1.2da6e5eb28766p-10, -0x1.728c4addb8239p-13, -0x1.0ffbf1a47df0dp-13, 0x1.d353f9dc07893p-18, -0x1.9adab6cd31833p-13},
      {0x1.60afdd3c740ccp+0, 0x1.e5b23f5971499p-1, 0x1.5a543fa036bf7p-3, -0x1.dd21c2604d786p-3, 0x1.42c80bea001bfp-3, -0x1.fa6931fd1ba59p-6, -0x1.ef9b1948e81dfp-6, 0x1.6aa38f9c09644p-6, -0x1.8bdedf5dfd99bp-10, -0x1.14bf200fd7869p-8, 0x1.9fda663466e25p-10, 0x1.4872870a1ca06p-12, -0x1.5d2bcf00f5a6fp-12, 0x1.9cf1d4ebbd20fp-15, -0x1.d91512bb9f5f7p-15, -0x1.a3b09d881ea03p-12},
      {0x1.a0352b1246ce5p+0, 0x1.f4ff1f744856ap-1, 0x1.48bf0813ab8bbp-4, -0x1.0b3d59fe18c64p-3, 0x1.d5b9ebd8019f8p-4, -0x1.975de071cea04p-5, -0x1.0ea4a6d0d1dc7p-9, 0x1.d7313fcebd174p-7, -0x1.9588eb182724ap-8, -0x1.28def382ae30ep-11, 0x1.710f61d8ff40cp-10, -0x1.766208c9a0f96p-12, -0x1.0bb420a289762p-13, 0x1.63d6a44471595p-14, 0x1.95f17dbcc1bb5p-15, 0x1.bce96b11708e8p-15},
      {0x1.defe56a76dc99p+0, 0x1.fbd4b4b7b07efp-1, 0x1.16e27f65fb05ap-5, -0x1.04e7fe80a7058p-4, 0x1.16f7d7e68a411p-4, -0x1.5c07ee75f2f9dp-5, 0x1.74614e862bc18p-7, 0x1.15f78d371c5aap-8, -0x1.45ec2ac5a8896p-8, 0x1.7390f6030eb0dp-10, 0x1.8c09428501b2dp-12, -0x1.9c931f082074p-12, 0x1.277fdcba49df9p-14, 0x1.7a1334bb22e73p-15, 0x1.33db65577d455p-17, -0x1.4f2481d73f43p-13},
      {0x1.1bc42f8b7057fp+1, 0x1.ff1ee7959bb81p-1, 0x1.0f4d7e5b338e5p-7, -0x1.2cba946690283p-6, 0x1.8f3eb69cdfe91p-6, -0x1.564e1891aeab1p-6, 0x1.6f8b6cdfc40e4p-7, -0x1.642c973f6d71fp-9, -0x1.f1c1d0ef2c7b5p-11, 0x1.22951596a24e1p-10, -0x1.7b0c92d3f5fb5p-12, -0x1.349c67e1cb39dp-15, 0x1.364d50bbbbff1p-14, -0x1.6bec0dab2c6ebp-16, -0x1.9f4be07ac4ba8p-19, 0x1.c625c2c31b76dp-19},
      {0x1.5f3798bb1c805p+1, 0x1.fff25554fd65ep-1, 0x1.3de1a26eeb77bp-11, -0x1.b41d66d64a55p-10, 0x1.74648c222bc17p-9, -0x1.b6372ac520924p-9, 0x1.713f484ef3e06p-9, -0x1.b9bb964c51812p-10, 0x1.54f198c3b0893p-11, -0x1.648208146d5b1p-14, -0x1.38f9bd84d347bp-14, 0x1.d6444ea9668aap-15, -0x1.085bcca9fea3fp-16, -0x1.5a65ba9965314p-20, 0x1.72da9d58cec65p-19, -0x1.dceb8cc15aea4p-21},
      {0x1.a0c86744e37fbp+1, 0x1.ffff757ebd818p-1, 0x1.d69b81891dfc3p-16, -0x1.7f168ce99c43ep-14, 0x1.8c2f3606dbf4cp-13, -0x1.2294e2815697dp-12, 0x1.3f0a0c61f3ae2p-12, -0x1.0cc9af3fec6d2p-12, 0x1.5c317b8337f37p-13, -0x1.507d40376792p-14, 0x1.b046c73419e26p-16, -0x1.51d40e2c1a27p-19, -0x1.6e14ca3a87d68p-19, 0x1.f3fbfe894d3d5p-20, -0x1.1e119ef36b6a4p-21, -0x1.941e002bbe0dep-29},
      {0x1.e163d17a50021p+1, 0x1.fffffc7e0b6bap-1, 0x1.b42711f493827p-21, -0x1.9a13bc5e61666p-19, 0x1.efe85b53fb80ep-18, -0x1.b016286c6f8cfp-17, 0x1.1fcf6ac7a446cp-16, -0x1.2f31679f19bbdp-16, 0x1.01439869b7974p-16, -0x1.61d3b9143f2d5p-17, 0x1.8752fc9d9801ap-18, -0x1.51127fd6622a7p-19, 0x1.99d491cd67aep-21, -0x1.a607aecf565aep-24, -0x1.d0c29e2142112p-25, 0x1.705e735af4126p-25},
      {0x1.1e31d86122616p+2, 0x1.fffffffdcfc5p-1, 0x1.40a2663c4cf58p-29, -0x1.6673dbc0a079ep-27, 0x1.04796ea519965p-25, -0x1.1442e863a5dbap-24, 0x1.c71520db79838p-24, -0x1.2e56162ef4fcap-23, 0x1.4c1a13db60085p-23, -0x1.328114f38f259p-23, 0x1.e0142617dc4bcp-24, -0x1.40201c361d693p-24, 0x1.6ab923f82f60ap-25, -0x1.5e90b9311990ap-26, 0x1.1e262608043a3p-27, -0x1.3089f7ae3dc4dp-29},
      {0x1.601ca109d75b6p+2, 0x1.fffffffffffbfp-1, 0x1.6b4b6accb5296p-44, -0x1.f3b01a35d9689p-42, 0x1.c29d5f0ac7b16p-40, -0x1.2b7d4530e0d41p-38, 0x1.38b2260af40efp-37, -0x1.0abdb2b75b38dp-36, 0x1.7d95e3ad64e52p-36, -0x1.d3f8f54c49269p-36, 0x1.f6b5017ea09b5p-36, -0x1.d3ea00b42a2adp-36, 0x1.68e81c2d06a6ep-36, -0x1.0c583351290dap-36, 0x1.e52b25ef7c9b9p-37, -0x1.12b77e588ff4fp-37},
      {0x1.a004170167e88p+2, 0x1p+0, 0x1.294e2ad740483p-61, -0x1.e31df4d5d49a9p-59, 0x1.0280feb7ed13ep-56, -0x1.9a1c24171565cp-55, 0x1.016b302162c3cp-53, -0x1.08edc8a8605d2p-52, 0x1.c85104d5650cap-52, -0x1.5823a59cfb8ddp-51, 0x1.dd8b1b17b2479p-51, -0x1.11e8a273832dep-50, 0x1.b769f67cd239ep-51, -0x1.b4de292bcfbfap-51, 0x1.68a41570cc933p-50, -0x1.08a0976255926p-50},
      {0x1.e004170167e88p+2, 0x1p+0, 0x1.034f47cdc4a4fp-81, -0x1.e5ed7cfa663a5p-79, 0x1.2bdee203d1817p-76, -0x1.14a5d5760515ap-74, 0x1.99fa8ef5331d2p-73, -0x1.ea892c6c10afp-72, 0x1.d75eb2b741c8fp-71, -0x1.aa4eade493748p-70, 0x1.955cb5b3369a3p-69, -0x1.0ba62f6ac80f8p-68, 0x1.190fe55009508p-69, -0x1.89ef4112734e1p-69, 0x1.66dd5b17cb386p-67, -0x1.3c962465f1a8ap-67},
  };
  static constexpr double kTanh[16][18] = {
      {0, 0, -0x1.a764cf1db9428p-82, 0x1.1bd00b0f3f6a6p-70, -0x1.5555555555555p-2, -0x1.2fdde5d719d35p-48, 0x1.111111111488cp-3, -0x1.68d8eba0b3a8p-36, -0x1.ba1ba15d8cd5ap-5, -0x1.0012ebf27e54dp-26, 0x1.6650405a8a8a7p-6, -0x1.561f0e40222e3p-19, -0x1.21c503bad5045p-7, -0x1.daff4e434e77dp-14, 0x1.0823ff4562d84p-8, -0x1.1fe92e95394ap-10, 0x1.51463ae2bd5b6p-14, -0x1.5cbaae7533858p-11},
      {0x1.c0188a086f72ep-3, 0x1.b9146acab97aep-3, 0x1.e84045338585fp-1, -0x1.a49ed3f435137p-3, -0x1.1834bbb26cc05p-2, 0x1.04e73d673059cp-3, 0x1.5c06b6eead8ecp-4, -0x1.0b95867810a2dp-4, -0x1.6eee1b1a5d0c8p-6, 0x1.e21eed048611p-6, 0x1.a177f02f4f8e7p-4, 0x1.e9e7a1d1d091p-1, -0x1.e372f8ae5e48ap+6, -0x1.2cd9af4e446fp+10, 0x1.2d30d4a2f3548p+16, 0x1.7a29ed3256bp+19, -0x1.3017673d2dcp+24, -0x1.811d7b720fd78p+27},
      {0x1.3aeb6c40ed365p-2, 0x1.315a5ef6cc949p-2, 0x1.d278f13a20788p-1, -0x1.1633617a9658ap-2, -0x1.c80be0c4f9a4ep-3, 0x1.41755f5aa89b5p-3, 0x1.867ce0bbadb0dp-5, -0x1.29417050954f2p-4, -0x1.26e4f8c52936ep-10, 0x1.d46a0218c6516p-6, -0x1.a2672a8ac1271p-8, -0x1.4764b4efc5c6bp-7, -0x1.48f8960b51dcbp-7, 0x1.29b3a4bc8d626p-3, 0x1.5955b53ae0055p+1, -0x1.bf123a645d1d2p+4, -0x1.8f35063011831p+7, 0x1.1330904d66219p+11},
      {0x1.c0bc2240abc64p-2, 0x1.a60ed7204c12bp-2, 0x1.a905623ca91c6p-1, -0x1.5e5bc1b241479p-2, -0x1.15e20ff30aab6p-3, 0x1.5c1b31ac4889fp-3, -0x1.a23f2e77fd0dap-8, -0x1.f8e10fd28e18bp-5, 0x1.74d85b556461fp-6, 0x1.00921712c324cp-6, -0x1.b54ed4d9b08p-7, 0x1.c020ff95c85f5p-10, -0x1.c7c2c9753d9e7p-4, -0x1.f9d198654a01dp-1, 0x1.2dab12629a623p+4, 0x1.47b2647cefd9fp+7, -0x1.343a233e5641bp+10, -0x1.5830d2d27d599p+13},
      {0x1.4059fa1eedfaap-1, 0x1.1c32c5dd61483p-1, 0x1.623fa775765fbp-1, -0x1.8944e00257b23p-2, -0x1.1df3bad6c46f6p-6, 0x1.1a051c4a834cp-3, -0x1.c48e15c4b8167p-5, -0x1.857a77f25cf8ap-6, 0x1.e78c0be90f7aap-6, -0x1.35617c71a4eb3p-8, -0x1.1160ec0637a89p-7, 0x1.5ba679eaa4e98p-8, 0x1.30b81958e4fe5p-11, -0x1.20575a96e5ec1p-9, 0x1.601cbd55419c3p-10, 0x1.ea2ee25db24fdp-9, -0x1.5b04c9fd8aec5p-7, -0x1.b61be85c0316cp-5},
      {0x1.bb1c8051cc1c2p-1, 0x1.65eaa8fd5ab7ep-1, 0x1.05cbd6ca0121ep-1, -0x1.6e053baae466bp-2, 0x1.455a0b1c6180fp-4, 0x1.049693f04418fp-4, -0x1.e8264562cfd1p-5, 0x1.99cacb9245646p-7, 0x1.82c76c0aaaafbp-7, -0x1.4fdd2d14d9d46p-7, 0x1.e3558cbdef38ep-10, 0x1.2117acbdf94e4p-9, -0x1.8d81711f87053p-10, -0x1.d6ad54683e35ap-11, -0x1.548b2cc72eb7p-7, 0x1.cc92179440a21p-5, 0x1.978fa3b4b0c73p-3, -0x1.1b947d7dcf8c8p+0},
      {0x1.3c5354bca520ep+0, 0x1.b03c3670646a9p-1, 0x1.2634ba1b1cd5bp-2, -0x1.f0be2cf9a8bdap-3, 0x1.be6f74a08eedp-4, -0x1.6dc8bcee4a1c3p-7, -0x1.503dcc653acbap-6, 0x1.008327a76071cp-6, -0x1.2aff0214d8dc7p-8, -0x1.20dd8160dff14p-10, 0x1.de715ce6ab347p-10, -0x1.bf5b3eb3aad42p-11, 0x1.29571a00b75c2p-14, 0x1.645016fdb330ep-13, -0x1.00b2fcbf2fd9p-13, 0x1.092fffb5b965bp-15, 0x1.357b424488da9p-17, -0x1.9c7a246add18fp-18},
      {0x1.c1a12a8f66a15p+0, 0x1.e25a5d652468cp-1, 0x1.cc9e61a556d54p-4, -0x1.b1f265c9938b2p-4, 0x1.fe8f5014ed62dp-5, -0x1.7f6585b5e68cdp-6, 0x1.ee22a9bb9340cp-9, 0x1.f091330127cfp-10, -0x1.f0903601fe32cp-10, 0x1.c17e71a6e030dp-11, -0x1.a4b5fea638d78p-13, -0x1.ced370bdc85e1p-16, 0x1.c1538f6ff2d73p-15, -0x1.e5adfbed7293fp-16, 0x1.25dfa946721cep-17, 0x1.1317386db3c0ap-25, -0x1.fe4b408c748a1p-20, -0x1.59f7a89945e7fp-22},
      {0x1.3f74f1d0331f9p+1, 0x1.f916a7f0a4887p-1, 0x1.b759b6b4b559p-6, -0x1.b16b6dac58f84p-6, 0x1.191e668d8d3afp-6, -0x1.09b39037904d2p-7, 0x1.78ea6352de453p-9, -0x1.7a7214d980113p-11, 0x1.477a0fe146ecep-14, 0x1.4a5f029d08bf6p-15, -0x1.092f18161bc99p-15, 0x1.c7a6c548f8254p-17, -0x1.1692a34144d64p-18, 0x1.b8fdfd52a71c8p-21, 0x1.c061666291f8cp-29, -0x1.a3824a63b5752p-24, 0x1.0613f245ed4a8p-24, -0x1.67b8253026a7p-26},
      {0x1.c15fba78e8199p+1, 0x1.ff163dc69fc9ep-1, 0x1.d319b930862d3p-9, -0x1.d24476caa8496p-9, 0x1.35bc580790678p-9, -0x1.33858d731662ep-10, 0x1.e4f89d0ac50f8p-12, -0x1.39f0481a70d9fp-13, 0x1.5180b9ded281p-15, -0x1.275ea0cd282afp-17, 0x1.799a7e5684738p-20, -0x1.1e5b9acd9fc7cp-24, -0x1.0f4e244557d5dp-24, 0x1.263f3c1ebabd8p-25, -0x1.9a4ed43f72f32p-27, 0x1.cd3746d85a024p-29, -0x1.b908ecae09e91p-31, 0x1.3c1ca966a1b1dp-33},
      {0x1.39b497d614319p+2, 0x1.fff183272058ep-1, 0x1.cf948cd009cd2p-13, -0x1.cf876eb5d6011p-13, 0x1.34f3775ffe821p-13, -0x1.34d07e4b35af3p-14, 0x1.edaa7f25709p-16, -0x1.48872e8e732b8p-17, 0x1.7621276232ffdp-19, -0x1.73781ae7951e1p-21, 0x1.45783c9ac7004p-23, -0x1.f9a22becb6f7fp-26, 0x1.59c88c1743337p-28, -0x1.9394388ef2e4bp-31, 0x1.65a68d3ecdee5p-34, -0x1.8ee6452beefa9p-40, -0x1.9d17724ddd136p-39, 0x1.983ef3d3359f3p-41},
      {0x1.bf12c9ae7554p+2, 0x1.ffffc68ec0038p-1, 0x1.cb89e61cbea13p-19, -0x1.cb89b28e3f52p-19, 0x1.325b87a0df4a1p-19, -0x1.325afe24f4c07p-20, 0x1.ea297846e9a99p-22, -0x1.46c40599c6abap-23, 0x1.756d131b01db2p-25, -0x1.756298e447c16p-27, 0x1.4bd32bfdc2365p-29, -0x1.09580b6a0bb78p-31, 0x1.81a2131194b5ap-34, -0x1.009ef6c1d90b1p-36, 0x1.3a251dc8bc425p-39, -0x1.6534427db9875p-42, 0x1.8d34da895602dp-45, -0x1.74b408662057fp-48},
      {0x1.40082e02cfd0fp+3, 0x1.ffffffdca9091p-1, 0x1.1ab7b7636cda2p-27, -0x1.1ab7b75b0a5aep-27, 0x1.78f4f604c88efp-28, -0x1.78f4f4ca03021p-29, 0x1.2d90aaa010d6ep-30, -0x1.92164398a1ccap-32, 0x1.cb898f018ad02p-34, -0x1.cb88c937ae518p-36, 0x1.98594e405ba5fp-38, -0x1.46b3edd76d57ep-40, 0x1.dd1bb935f241ep-43, -0x1.3dd8ef5944044p-45, 0x1.76c67b101ede6p-48, -0x1.ae789a778c671p-51, 0x1.30a53d255f73fp-53, -0x1.2c5b9dbf50586p-56},
      {0x1.c11e4a626991dp+3, 0x1.fffffffffd2a1p-1, 0x1.6af7feaa9439fp-39, -0x1.6af7fea43d4bbp-39, 0x1.e3f555d983a3ep-40, -0x1.e3f5570cec9cbp-41, 0x1.832a8b1e83937p-42, -0x1.021c4f7507cc6p-43, 0x1.26fd681f23767p-45, -0x1.26fe6993cdcb2p-47, 0x1.0621c41d9a613p-49, -0x1.a355178ccf36dp-52, 0x1.32418d7021eeap-54, -0x1.993084b58b13fp-57, 0x1.e15b124145e83p-60, -0x1.0e62604f5a99cp-62, 0x1.86a8fcb7e74d5p-65, -0x1.9b56ada3dcdb4p-68},
      {0x1.2b746ef006228p+4, 0x1.fffffffffffffp-1, 0x1.ff035097fecccp-53, -0x1.feff699a3b2cfp-53, 0x1.54b90c1ef4988p-53, -0x1.54ce831ee64ecp-54, 0x1.106f9564efd18p-55, -0x1.6aa8db78ed85p-57, 0x1.9f9479085617bp-59, -0x1.a355489fadf9ep-61, 0x1.7307f3c349b69p-63, -0x1.1d23f6d42d6bcp-65, 0x1.969509ee0d1eap-68, -0x1.2f24f249be065p-70, 0x1.b35e5e1cfdfcfp-73, -0x1.d2175d5139746p-76, 0x1.2823ebc1e7776p-79, -0x1.46445df374e65p-84},
      {0x1.c0082e02cfd0fp+4, 0x1p+0, 0x1.269aff803b354p-79, -0x1.26b153215946bp-79, 0x1.89cf106c7ff3ap-80, -0x1.896400d9098b5p-81, 0x1.3792fd265d3f3p-82, -0x1.a1088e2a1ca46p-84, 0x1.f070e6c486215p-86, -0x1.ea5171472a31ap-88, 0x1.718bee483db6cp-90, -0x1.3473e0e92dbebp-92, 0x1.5de53a1ff5aa1p-94, -0x1.b4add4129ae77p-97, -0x1.03480ab5dc795p-106, -0x1.0fd7b1335eef9p-105, 0x1.47c940ed77517p-104, -0x1.35d34890f54e3p-107},
  };
  static constexpr double kLogErfcx[16][17] = {
      {0x1p-2, -0x1.0b2d400e78b1bp-2, 0x1.cfba68a80269cp-56, -0x1.edf61abf9d68ap-1, 0x1.bb945e1d4f014p-55, 0x1.2c760ad179a28p-2, -0x1.57ec05e7bf679p-4, 0x1.28b239965f017p-6, -0x1.a5902f276a21bp-10, -0x1.94405aeaaa8b5p-11, 0x1.d09506c16e40fp-12, -0x1.a259430fc1596p-14, -0x1.f8dbb5b3afed7p-18, 0x1.f5534a3f6ee8dp-17, -0x1.799c1e5523631p-18, 0x1.30db6f9ea7972p-21, 0x1.e6333a4b7cd38p-22},
      {0x1.8p-1, -0x1.5bd6068d2d87dp-1, 0x1.a717e3d1fe252p-55, -0x1.73a5b6a2025c2p-1, -0x1.57a316ec4e029p-55, 0x1.8985217b76f2ap-3, -0x1.b15b51a631d78p-5, 0x1.a056826548fe8p-7, -0x1.29978eaec153dp-9, 0x1.0fd3ffb962059p-13, 0x1.bc240d5434a71p-14, -0x1.c774cc110477ep-15, 0x1.e0aa847363c45p-17, -0x1.7acfc08a98cc4p-20, -0x1.7ee248c1fb60fp-21, 0x1.f2eb20f952355p-22, -0x1.2b2c2e45a1692p-23},
      {0x1.4p+0, -0x1.000a1204ee1fap+0, -0x1.c9e591352cfdp-54, -0x1.22acb665404e1p-1, -0x1.8500b27ad30cfp-55, 0x1.0894ae42bec62p-3, -0x1.0bc5a029786dcp-5, 0x1.fea76c4b1fb5fp-8, -0x1.a540a74eca8f2p-10, 0x1.02c592f0ceda3p-12, -0x1.50f17140f986dp-17, -0x1.6b6c7f12cbe83p-17, 0x1.5ab84b2d70e03p-18, -0x1.842065dc1f78ap-20, 0x1.0d63649eac577p-22, 0x1.ed05f6b7ef5bp-35, -0x1.48a74afbf66c1p-26},
      {0x1.cp+0, -0x1.415f810653b36p+0, 0x1.c17a1dcf6f6b4p-55, -0x1.d6a43d6f83cefp-2, 0x1.4dcb882eceadbp-56, 0x1.70e29479468a1p-4, -0x1.508223ef294b1p-6, 0x1.2f19753d2bfaep-8, -0x1.f9772157fbce2p-11, 0x1.6e005b578b541p-13, -0x1.8e50cd6b3054cp-16, 0x1.bc45a4892f046p-21, 0x1.de45abf5a02b3p-21, -0x1.af98f754daf7bp-22, 0x1.e5f7d7809b6eap-24, -0x1.8971d8bd9aa6ep-26, 0x1.74fa3515b6a96p-29},
      {0x1.4p+1, -0x1.8e8b721a46e45p+0, 0x1.faed9d60cd93ep-56, -0x1.6925248da93c5p-2, -0x1.4acbb6d90fa4dp-56, 0x1.cb9f5e73a9d67p-5, -0x1.63cc1da7a056fp-7, 0x1.1bd558ec2caacp-9, -0x1.b961395dae007p-12, 0x1.431732beff943p-14, -0x1.ac03d324acbf3p-17, 0x1.dadae520b1fbep-20, -0x1.4ef046677275ap-23, -0x1.af7ea8e1d698ap-27, 0x1.775d634fee366p-27, -0x1.f6830efecd9bcp-29, 0x1.da526527ce54ep-31},
      {0x1.cp+1, -0x1.dcc8b29512d7ep+0, 0x1.1ad1c8bcc718cp-56, -0x1.107c691607bd1p-2, 0x1.fe457e6d93ccfp-56, 0x1.105be5d25e672p-5, -0x1.5677ff29ce229p-8, 0x1.ca1053db0e9p-11, -0x1.34e7e4082894cp-13, 0x1.9922ad4f955f1p-16, -0x1.0506153e19ae2p-18, 0x1.3a6627759943bp-21, -0x1.5a92cec46d335p-24, 0x1.479ad363ec745p-27, -0x1.aa65ab794430fp-31, -0x1.22fefe2346e28p-35, 0x1.1ed8677a69509p-35},
      {0x1.2p+2, -0x1.0cc5353037a69p+1, 0x1.4318c32a256c4p-53, -0x1.b2ff7097dcafdp-3, 0x1.78fdfb2447647p-58, 0x1.62809e52c31dbp-6, -0x1.725005efb6909p-9, 0x1.a2d6348f10b64p-12, -0x1.e665701cfcc87p-15, 0x1.1aeea02cb42bcp-17, -0x1.44e2733dc3759p-20, 0x1.6bf8c9810e007p-23, -0x1.8926fad58fc8ap-26, 0x1.932184511a394p-29, -0x1.7e71df51605d5p-32, 0x1.3ddf7f924c16ap-35, -0x1.7f924a29ee5bdp-39},
      {0x1.6p+2, -0x1.258150dd4f74ap+1, -0x1.a24a5ed79ad6cp-55, -0x1.68f6a97c2df47p-3, 0x1.2331830cbd3ap-58, 0x1.ee3f12f8c7dd5p-7, -0x1.b69ecbda72c3ep-10, 0x1.aa0284570a668p-13, -0x1.ad6b09b002c84p-16, 0x1.b68d86905768ap-19, -0x1.bfa9c0355c1f5p-22, 0x1.c48eda00537cep-25, -0x1.c1b384b94dfbbp-28, 0x1.b3f27ecce0962p-31, -0x1.989fe7be788aep-34, 0x1.708c363b913b5p-37, -0x1.3336010cc083bp-40},
      {0x1.cp+2, -0x1.439d13941b92dp+1, -0x1.0892f4716094dp-54, -0x1.1ee25c5c32a34p-3, 0x1.c03dbd4dfb1fdp-57, 0x1.3b790924a350dp-7, -0x1.c61be58914f43p-11, 0x1.69165fc1d4395p-14, -0x1.2ccb047c32319p-17, 0x1.005202123568cp-20, -0x1.b91ea3ec02091p-24, 0x1.7c313cba3c48dp-27, -0x1.4653e19a79cbp-30, 0x1.1582472280c17p-33, -0x1.d227c5c34bd9cp-37, 0x1.8e9b02d7aa10ep-40, -0x1.41b624cfb3a5dp-43},
      {0x1.2p+3, -0x1.6349268e88eb1p+1, 0x1.8cb32553d4ebdp-53, -0x1.c1a88bebfad52p-4, 0x1.3f16c358c9ae4p-60, 0x1.8648f65e0c148p-8, -0x1.be784d3068553p-12, 0x1.1c0567b42a06cp-15, -0x1.7d1419551127ap-19, 0x1.0746db6c09676p-22, -0x1.71e2415734dcbp-26, 0x1.0626971df239cp-29, -0x1.74fb68aeb189ap-33, 0x1.094210d690bf2p-36, -0x1.784ac0ddbbc95p-40, 0x1.10bb72d7a00cdp-43, -0x1.7e60ae80eca6ep-47},
      {0x1.6p+3, -0x1.7cb78545fefe7p+1, -0x1.2bfce0a7f08a2p-56, -0x1.7159140d266b3p-4, -0x1.5423d5d6ca578p-58, 0x1.0851418f288f6p-8, -0x1.f46fcf9b0274dp-13, 0x1.086572ff26891p-16, -0x1.27adfb1a85ffdp-20, 0x1.55c10a61037b9p-24, -0x1.931b1a9b501dp-28, 0x1.e187ad7610f78p-32, -0x1.21d1d52c1dc7cp-35, 0x1.5e4636b7fd3e4p-39, -0x1.a810162f10485p-43, 0x1.05bde7b3b97f1p-46, -0x1.3c98e055371dcp-50},
      {0x1.ap+3, -0x1.91f3c1430a018p+1, 0x1.49a6982d38051p-54, -0x1.393d537290e35p-4, 0x1.5f9a29961abc6p-59, 0x1.7d116115888a1p-9, -0x1.334a05578b6bfp-13, 0x1.152f2d95f067ap-17, -0x1.092f58ae80a6p-21, 0x1.06c6cc810101fp-25, -0x1.0a4def8d1406ep-29, 0x1.11ec209ef6424p-33, -0x1.1c9271fb0fdcfp-37, 0x1.2989fe2c8c8dep-41, -0x1.3866d55bbcf91p-45, 0x1.4e4ee17805742p-49, -0x1.5f802c5a8006ap-53},
      {0x1p+4, -0x1.ac6721d5e1f5fp+1, -0x1.b8da847e64e5p-53, -0x1.fe04edd64ef57p-5, -0x1.ab5d42a88041ep-59, 0x1.fa188184fde9fp-10, -0x1.4d860602e4d1ep-14, 0x1.eca924be935d5p-19, -0x1.82a5f82a58eebp-23, 0x1.3ae42bde1d873p-27, -0x1.06c64e8173b9fp-31, 0x1.bdfec24975c9ap-36, -0x1.7f029aebe573dp-40, 0x1.4b7f4879471acp-44, -0x1.20d86691278f2p-48, 0x1.08010c6b2f182p-52, -0x1.d0eea1d7f4104p-57},
      {0x1.4p+4, -0x1.c8e03e0c162e6p+1, -0x1.8b34767d9e85dp-54, -0x1.989514551047fp-5, 0x1.9d566a88d889bp-59, 0x1.453f678763f4p-10, -0x1.585cec9c686d8p-15, 0x1.992b4638760eep-20, -0x1.02a7a127b5e1cp-24, 0x1.53ce1283fef9ep-29, -0x1.ca0a8a301e208p-34, 0x1.3a5d3ededb83cp-38, -0x1.b54667d198e0cp-43, 0x1.330f3e4b0e9ep-47, -0x1.b29e3197d9077p-52, 0x1.3e5972fcc32cap-56, -0x1.c83580cbbee3ep-61},
      {0x1.8p+4, -0x1.e02a1af7a6d45p+1, 0x1.45e57dfa6fe4bp-53, -0x1.54be48abc4d87p-5, -0x1.c06f4c9cacbdfp-59, 0x1.c4c1faeab6bdap-11, -0x1.905fd8cb3cfa8p-16, 0x1.8d9ffd8fca96ep-21, -0x1.a47fae2776be7p-26, 0x1.ce6c4fb934543p-31, -0x1.051464e26a882p-35, 0x1.2c6e4f4063864p-40, -0x1.5e986bad6837ep-45, 0x1.9d772c6fa0061p-50, -0x1.ebc0716c09d4ap-55, 0x1.2c7fe74f820e7p-59, -0x1.69f40a89fd261p-64},
      {0x1.cp+4, -0x1.f3ddcbece188dp+1, 0x1.0575699196f14p-54, -0x1.24330e2e34decp-5, -0x1.3a8f616f35ca2p-60, 0x1.4d183a05d8e07p-11, -0x1.f9a4c533a6023p-17, 0x1.af373868e020dp-22, -0x1.87c38518823f1p-27, 0x1.7248696229606p-32, -0x1.6786293303c94p-37, 0x1.63e63af16e8d1p-42, -0x1.6572fcb0f54a3p-47, 0x1.6afbb4d063301p-52, -0x1.73e8e4965188dp-57, 0x1.86dfa7640eac2p-62, -0x1.94c1860933c91p-67},
  };
  static constexpr double kGeluLinear[] = {0x1.9884533d4364p+0, 0x1.08d0fcb3c500cp-48};
  static constexpr double kGeluCubic[] = {0x1.2444f2a4d8b4bp-4, -0x1.6c843a29d1c7p-61};
  static constexpr double kNormalPole = 3, kNormalCentre = 0.5;
  // error 2^-55.4
  static constexpr double kNormalTail[] = {0x1.754a751a56f4ap-1, -0x1.85d3d8c4adcd4p-55, -0x1.04c7295a48f37p+0, 0x1.d71387c654cc6p-1, -0x1.832dbf6990badp-2, -0x1.56d8e3d7fb071p-3, 0x1.c8f52c308d9f4p-3, 0x1.0d608c9256565p-4, -0x1.12285e96b5dcfp-3, -0x1.0d09eae2592f6p-4, 0x1.43c9cdde94844p-4, 0x1.4a90645899645p-4, -0x1.bc6e505c6466fp-6, -0x1.5b1a05baecba1p-4, -0x1.d89ca2c6b7898p-6, 0x1.e8790dca53addp-5, 0x1.30023f036e611p-4, 0x1.2d530a91c81c4p-11, -0x1.45ab2dc0b927cp-4, -0x1.25b81479c3962p-4, 0x1.e2aefce141828p-6, 0x1.97f294c4b0fe4p-4, 0x1.2168c47242f2cp-5, -0x1.c3fb8a38d2b87p-5, -0x1.4c54eb2dcb28cp-5};
};

}  // namespace myops
