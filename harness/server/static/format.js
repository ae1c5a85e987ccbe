// Numbers and times in words.

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const UNITS = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]];

export const number = (value) => Math.round(value).toLocaleString("en");
export const compact = (value) => COMPACT.format(value);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const date = (iso) => (iso ? DATE.format(new Date(iso)).replace(/\s(?=[AP]M)/, "\u00a0") : "");
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const sum = (values) => values.reduce((a, b) => a + b, 0);

export function timeLeft(iso) {
  const seconds = (new Date(iso) - Date.now()) / 1000;
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [];
  return size ? `${count(Math.floor(seconds / size), unit)} left` : "expired";
}
