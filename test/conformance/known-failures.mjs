const identityProvider = "an extension, which needs the host's own sign-in at an identity provider";
const dpop = 'an extension: tokens are bearer tokens, bound to no key';

/** By role, release and scenario, with the reason. One that starts to pass fails the run, until it is taken out. */
export const knownFailures = {
  'client stable auth/2025-03-26-oauth-metadata-backcompat':
    "its mock names another issuer than its address, which RFC 8414 has a client refuse; the alpha's passes",
  'client stable auth/cross-app-access-complete-flow': identityProvider,
  'client alpha auth/enterprise-managed-authorization': identityProvider,
  'client alpha http-custom-headers':
    'one check of its 18 needs a call with null for a boolean, which the host refuses by the schema',
  'client alpha auth/dpop': dpop,
  'client alpha auth/dpop-nonce': dpop,
  'client alpha auth/wif-jwt-bearer': "an extension: an entry has no field for a workload's token",
};

/** These are not run: a client passes some by doing nothing, and no server passes any without the extension. */
export const unsupported = [
  { extension: 'skills', scenarios: /^sep-2640-/ },
  { extension: 'tasks', scenarios: /^tasks-/ },
];
