/** Some warnings name an object, so there is no end to them. The oldest are forgotten. */
const REMEMBERED = 1000;

/** The texts in a `Warning` header, to which Node has joined its repeats. */
export function warningsIn(header: string): string[] {
  const text = Buffer.from(header, 'latin1').toString();
  const warnings = [...text.matchAll(/(\d{3}) \S+ "((?:[^"\\]|\\.)*)"/g)].filter(([, code]) => code === '299');
  return warnings.map(([, , quoted]) => quoted!.replace(/\\(.)/g, '$1').replace(/\p{Cc}/gu, ' '));
}

/** Passes each text on the first time that it comes. */
export function onceEach(tell: (text: string) => void): (text: string) => void {
  const told = new Set<string>();
  return (text) => {
    if (told.has(text)) return;
    if (told.add(text).size > REMEMBERED) told.delete(told.values().next().value!);
    tell(text);
  };
}
