/** Words too common to tell one text from another, as they are once an apostrophe has split them. */
export const STOP_WORDS: ReadonlySet<string> = new Set(
  `a about above after again against all also am an and any are as at be because been before being below between both
  but by can could did do does doing done down during each few for from further had has have having he her here hers
  herself him himself his how i if in into is it its itself just me might more most must my myself no nor not now of
  off on once only or other our ours ourselves out over own same shall she should so some such than that the their
  theirs them themselves then there these they this those through to too under until up us very was we were what when
  where which while who whom whose why will with would you your yours yourself yourselves`.split(/\s+/),
);

/** Forms that no suffix rule leads back to their word. A question says "did you buy"; its answer says "bought". */
export const IRREGULAR_FORMS: ReadonlyMap<string, string> = new Map(
  `become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
  choose:chose,chosen come:came draw:drew,drawn drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen
  feed:fed feel:felt fight:fought find:found fly:flew,flown forget:forgot,forgotten freeze:froze,frozen get:got,gotten
  give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held keep:kept
  know:knew,known lead:led learn:learnt lend:lent lose:lost make:made mean:meant meet:met pay:paid ride:rode,ridden
  run:ran say:said see:saw,seen seek:sought sell:sold send:sent shoot:shot show:shown sing:sang,sung sit:sat
  sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen swim:swam,swum take:took,taken teach:taught
  tell:told think:thought throw:threw,thrown understand:understood wake:woke,woken wear:wore,worn win:won
  write:wrote,written child:children foot:feet man:men mouse:mice person:people tooth:teeth wife:wives woman:women`
    .split(/\s+/)
    .flatMap((item) => {
      const [word = "", ...forms] = item.split(/[:,]/);
      return forms.map((form): [string, string] => [form, word]);
    }),
);
