const identityProvider = "an extension, which needs the host's own sign-in at an identity provider";
const dpop = 'an extension: tokens are bearer tokens, bound to no key';

/** By release and scenario, with the reason. One that starts to pass fails the run, until it is taken out. */
export const knownFailures = {
  'stable auth/2025-03-26-oauth-metadata-backcompat':
    "its mock names another issuer than its address, which RFC 8414 has a client refuse; the alpha's passes",
  'stable auth/cross-app-access-complete-flow': identityProvider,
  'alpha auth/enterprise-managed-authorization': identityProvider,
  'alpha auth/dpop': dpop,
  'alpha auth/dpop-nonce': dpop,
  'alpha auth/wif-jwt-bearer': "an extension: an entry has no field for a workload's token",
};

/** A client that lacks the extension passes these by doing nothing, so a pass would say nothing. */
export const notApplicable = /^sep-2640-/;
