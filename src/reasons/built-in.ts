import type { Subject } from './entry.js';

const onlyOf = (name: string): Omit<Subject, 'reasons'> => ({
  title: name,
  about: `Only the built-in controller [${name}](controllers/${name}.md) gives these.`,
  controllers: [name],
});

export const builtIn: readonly Subject[] = [
  {
    ...onlyOf('secret-sync'),
    reasons: {
      SourceMissing: {
        seen: ['waiting'],
        meaning: 'The source Secret does not exist, so every copy is deleted.',
        remedy: 'Make the Secret, or correct `spec.source`. The copies then appear by themselves.',
      },
      Paused: {
        seen: ['waiting'],
        meaning: '`spec.paused` is true, so no copy changes.',
        remedy: 'To let it go on, set `spec.paused` to false.',
      },
    },
  },
  {
    ...onlyOf('service-account'),
    reasons: {
      InvalidSecret: {
        seen: ['waiting', 'event'],
        meaning:
          "An entry of `secrets` is not a token Secret of this account. That must exist in the account's namespace, have the type `kubesphere.io/service-account-token`, and name the account in an annotation.",
        remedy: 'Mend the Secret that the message names, or remove its entry. To get a new Secret, empty `secrets`.',
      },
      Synced: {
        seen: ['notice'],
        meaning: 'The controller has made a token Secret for the account.',
        remedy: "Nothing needs doing. KubeSphere's token issuer fills the Secret.",
      },
    },
  },
  {
    ...onlyOf('fluent-bit'),
    reasons: {
      ConfigMissing: {
        seen: ['waiting', 'event'],
        meaning: 'The Secret that `spec.fluentBitConfigName` names does not exist. What is running stays as it is.',
        remedy: "Make that Secret in the object's namespace, or correct the name.",
      },
      RuleRefused: {
        seen: ['waiting', 'event'],
        meaning:
          '`spec.rbacRules` grants a right that Troupe does not hold itself, which Kubernetes refuses. Troupe tries again each minute.',
        remedy:
          'Remove the rule in the message, give Troupe that right, or install Troupe with `--fluent-bit-escalate`.',
      },
      UnsupportedFields: {
        seen: ['waiting', 'event'],
        meaning: 'The spec has fields that this controller does not support. It has applied all the others.',
        remedy: 'Correct or remove the fields that the message names.',
      },
    },
  },
  {
    ...onlyOf('request-header'),
    reasons: {
      InvalidConfigMap: {
        seen: ['stalled'],
        meaning: 'A value in the ConfigMap cannot be parsed. The last good settings stay as they were.',
        remedy:
          'Correct the key that the message names. The CA must be PEM certificates, and each other value a JSON array of strings.',
      },
    },
  },
  {
    title: 'scaled-object and scaled-job',
    about: 'Only the built-in controllers [scaled-object and scaled-job](controllers/keda.md) give these.',
    controllers: ['scaled-object', 'scaled-job'],
    reasons: {
      Missing: {
        seen: ['waiting', 'event'],
        meaning:
          'Something that a trigger needs does not exist or may not be read, such as the target, a Secret, a key or a path in Vault.',
        remedy:
          'Make what the message names, correct the reference, or grant the right. The object recovers by itself.',
      },
      Unsupported: {
        seen: ['waiting', 'event'],
        meaning: 'A trigger needs a variable or a credential from a source that Troupe cannot read.',
        remedy: 'Use a Secret, a ConfigMap or Vault in place of the source that the message names.',
      },
      NotAllowed: {
        seen: ['waiting', 'event'],
        meaning: 'A TriggerAuthentication names a Vault or a token file that the replicas may not use.',
        remedy: 'If you trust it, add it to `--vault-address` or `--vault-token-file`.',
      },
      Invalid: {
        seen: ['waiting', 'event'],
        meaning: 'The object, its target or its TriggerAuthentication has a value that cannot be used.',
        remedy: 'Correct the field that the message names.',
      },
    },
  },
];
